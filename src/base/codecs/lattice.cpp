#include "base/codecs/lattice.h"

#include <bit>
#include <cmath>

#include "base/codecs/codec.h"
#include "base/codecs/packing.h"

#include <array>
#include <numeric>
#include <span>
#include <vector>
#include "base/core/dtype.h"

namespace weigh {
namespace {

using Byte = std::uint8_t;

// clang-format off
constexpr std::array<float, 16> kUnevenLevels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
constexpr std::array<float, 15> kFp4Levels{-12, -8, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 8, 12};
// clang-format on

// Takes `bits` bits from bit `low` on of each code. Byte i gets those of codes i, i + kRun and so on, and
// the next kRun bytes start when these are full.
template <std::size_t kRun>
void weave(const Byte* codes, std::size_t count, int low, int bits, Byte* to) {
  const std::uint64_t mask = codecs::kEachByte * ((1U << bits) - 1);
  for (std::size_t start = 0; start < count; start += kRun * 8 / bits, to += kRun) {
    for (std::size_t i = 0; i < kRun; i += 8) {
      std::uint64_t word = 0;
      for (int shift = 0; shift < 8; shift += bits)
        word |= (codecs::load_eight(codes + start + shift / bits * kRun + i) >> low & mask) << shift;
      codecs::store_eight(word, to + i);
    }
  }
}

template <std::size_t kAt>
void set_nibbles(const Byte* codes, Byte* block) {
  weave<16>(codes, 32, 0, 4, block + kAt);
}

template <std::size_t kAt>
void set_five_bits(const Byte* codes, Byte* block) {
  for (std::size_t i = 0; i < 4; ++i)
    block[kAt + i] = codecs::flags_to_bits(codecs::load_eight(codes + 8 * i) >> 4 & codecs::kEachByte);
  set_nibbles<kAt + 4>(codes, block);
}

void set_q8_0(const Byte* codes, Byte* block) {
  for (std::size_t i = 0; i < 32; ++i) block[2 + i] = static_cast<Byte>(codes[i] - 127);
}

void set_mxfp4(const Byte* codes, Byte* block) {
  std::array<Byte, 32> signed_codes{};
  for (std::size_t i = 0; i < 32; ++i) signed_codes[i] = codes[i] < 7 ? 15 - codes[i] : codes[i] - 7;
  set_nibbles<1>(signed_codes.data(), block);
}

void set_q2_k(const Byte* codes, Byte* block) { weave<32>(codes, 256, 0, 2, block + 16); }

void set_q3_k(const Byte* codes, Byte* block) {
  weave<32>(codes, 256, 2, 1, block);
  weave<32>(codes, 256, 0, 2, block + 32);
}

void set_q4_k(const Byte* codes, Byte* block) { weave<32>(codes, 256, 0, 4, block + 16); }

void set_q5_k(const Byte* codes, Byte* block) {
  weave<32>(codes, 256, 4, 1, block + 16);
  weave<32>(codes, 256, 0, 4, block + 48);
}

void set_q6_k(const Byte* codes, Byte* block) {
  weave<64>(codes, 256, 0, 4, block);
  weave<32>(codes, 256, 4, 2, block + 128);
}

void set_iq4_xs(const Byte* codes, Byte* block) { weave<16>(codes, 256, 0, 4, block + 8); }

struct BlockForm {
  std::span<const float> levels;
  std::size_t group;
  std::size_t values;
  std::size_t bytes;
  void (*set)(const Byte* codes, Byte* block);
};

BlockForm form_of(DType type) {
  // clang-format off
  switch (type) {
    case DType::kQ4_0:   return {even_levels(0, 16),  32,  32,  18, set_nibbles<2>};
    case DType::kQ4_1:   return {even_levels(0, 16),  32,  32,  20, set_nibbles<4>};
    case DType::kQ5_0:   return {even_levels(0, 32),  32,  32,  22, set_five_bits<2>};
    case DType::kQ5_1:   return {even_levels(0, 32),  32,  32,  24, set_five_bits<4>};
    case DType::kIQ4_NL: return {kUnevenLevels,       32,  32,  18, set_nibbles<2>};
    case DType::kMXFP4:  return {kFp4Levels,          32,  32,  17, set_mxfp4};
    case DType::kQ2_K:   return {even_levels(0, 4),   16, 256,  84, set_q2_k};
    case DType::kQ3_K:   return {even_levels(0, 8),   16, 256, 110, set_q3_k};
    case DType::kQ4_K:   return {even_levels(0, 16),  32, 256, 144, set_q4_k};
    case DType::kQ5_K:   return {even_levels(0, 32),  32, 256, 176, set_q5_k};
    case DType::kQ6_K:   return {even_levels(0, 64),  16, 256, 210, set_q6_k};
    case DType::kIQ4_XS: return {kUnevenLevels,       32, 256, 136, set_iq4_xs};
    // Without -128, which some of ggml's dot products cannot negate.
    default:             return {even_levels(0, 255), 32,  32,  34, set_q8_0};
  }
  // clang-format on
}

}  // namespace

void Lattice::decode(std::span<float> out) const {
  for (std::size_t g = 0; g < scales.size(); ++g) {
    for (std::size_t i = g * group; i < (g + 1) * group; ++i)
      out[i] = scales[g] * levels[codes[i]] + offsets[g];
  }
}

void Lattice::append(const Lattice& more) {
  levels = more.levels;
  group = more.group;
  scales.insert(scales.end(), more.scales.begin(), more.scales.end());
  offsets.insert(offsets.end(), more.offsets.begin(), more.offsets.end());
  codes.insert(codes.end(), more.codes.begin(), more.codes.end());
}

std::span<const float> even_levels(int first, int count) {
  static constexpr auto kNumbers = [] {
    std::array<float, 384> numbers{};
    std::iota(numbers.begin(), numbers.end(), -128.0F);
    return numbers;
  }();
  return std::span(kNumbers).subspan(first + 128, count);
}

LevelFinder::LevelFinder(std::span<const float> levels)
    : start_(levels.front() - 0.5F), last_(static_cast<float>(levels.size() - 1)) {
  if (levels.back() - levels.front() == last_ && levels[1] - levels[0] == 1) return;
  borders_.assign(std::bit_ceil(levels.size()), INFINITY);
  for (std::size_t i = 1; i < levels.size(); ++i) borders_[i] = (levels[i - 1] + levels[i]) / 2;
}

void set_codes(DType type, std::span<const std::uint8_t> codes, std::span<std::byte> blocks) {
  const BlockForm form = form_of(type);
  for (std::size_t block = 0; block < blocks.size() / form.bytes; ++block)
    form.set(&codes[block * form.values], reinterpret_cast<Byte*>(&blocks[block * form.bytes]));
}

// Decoding the lowest and the highest code gives each group's line, however its scales are packed.
Lattice lattice_of(DType type, std::span<const std::byte> blocks) {
  const BlockForm form = form_of(type);
  const std::size_t count = blocks.size() / form.bytes * form.values;
  std::vector<std::byte> copy(blocks.begin(), blocks.end());
  const auto decoded_at = [&](std::size_t code) {
    std::vector<float> values(count);
    set_codes(type, std::vector<Byte>(count, static_cast<Byte>(code)), copy);
    decode(type, copy, values);
    return values;
  };
  const std::vector<float> lows = decoded_at(0);
  const std::vector<float> highs = decoded_at(form.levels.size() - 1);
  Lattice lattice{form.levels, form.group};
  for (std::size_t i = 0; i < count; i += form.group) {
    lattice.scales.push_back((highs[i] - lows[i]) / (form.levels.back() - form.levels.front()));
    lattice.offsets.push_back(lows[i] - lattice.scales.back() * form.levels.front());
  }
  return lattice;
}

}  // namespace weigh
