// ggml's IQ1 to IQ3 types, which store each four or eight values as an entry of a fixed grid:
//
//   value = d * unit * (2 * code + 1) * sign * level
//
// IQ1 has signed levels, and in place of signs shifts them up or down by an eighth.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/core/dtype.h"

namespace weigh::codecs {

inline constexpr std::size_t kCodebookValues = 256;  // in a block
inline constexpr std::size_t kOctet = 8;             // values that share a byte of signs
// The most values that share a code, and so the fewest that can be chosen by themselves.
inline constexpr std::size_t kStretchValues = 32;
inline constexpr std::uint16_t kNoEntry = 0xFFFF;
inline constexpr float kShift = 0.125F;

// What a block stores, whatever the order of its bits.
struct CodebookBlock {
  float d = 0;                           // one that F16 holds
  std::array<std::uint8_t, 16> codes{};  // as many as the type has
  std::array<std::uint8_t, 32> signs{};  // a set bit is negative; in IQ1, 1 shifts an octet down
  std::array<std::uint16_t, 64> entries{};
};

enum class Signs : std::uint8_t { kFree, kEvenCount, kShiftEachOctet, kShiftEachCode };

struct CodebookForm {
  std::size_t block_bytes;
  std::size_t code_values;  // that share a code
  int codes;
  float unit;
  Signs signs;
  std::vector<float> levels;
  std::span<const std::uint16_t> grid;
  float usual_level;  // the root mean square, in steps, that the grid suits best
  int reach;          // codes that are tried on either side of the likeliest
};

struct Codebook : CodebookForm {
  explicit Codebook(CodebookForm form);

  bool is_shifted() const { return signs == Signs::kShiftEachOctet || signs == Signs::kShiftEachCode; }
  float multiple(int code) const { return unit * static_cast<float>(2 * code + 1); }

  std::size_t entry_values;
  std::vector<float> values;  // of each entry
  // For each quarter of an entry, then each entry, where the search finds its cost in a table of 16.
  std::vector<std::uint8_t> quarters;
  std::vector<std::uint16_t> entries_by_point;  // the inverse of the grid
};

// Null for any other type.
const Codebook* find_codebook(DType type);

// codebook_layouts.cpp
void pack_block(DType type, const CodebookBlock& block, std::byte* out);
CodebookBlock unpack_block(DType type, const std::byte* bytes);

void decode_stretch(const Codebook& book, const CodebookBlock& block, std::size_t stretch, float* out);
void decode_codebook(DType type, const std::byte* bytes, std::size_t count, float* out);

}  // namespace weigh::codecs
