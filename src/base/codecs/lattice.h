// Quantized values with their scales fixed and their codes still open to change.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>
#include "base/core/dtype.h"

namespace weigh {

// Value i is scales[i / group] * levels[codes[i]] + offsets[i / group].
struct Lattice {
  std::span<const float> levels;  // ascending
  std::size_t group = 0;
  std::vector<float> scales;
  std::vector<float> offsets;
  std::vector<std::uint8_t> codes;

  void decode(std::span<float> out) const;
  void append(const Lattice& more);
};

// `count` whole numbers from `first` on, between -128 and 255.
std::span<const float> even_levels(int first, int count);

// Finds the level nearest to a number. A NaN gives the first.
class LevelFinder {
 public:
  explicit LevelFinder(std::span<const float> levels);

  bool is_even() const { return borders_.empty(); }
  std::uint8_t operator()(float value) const {
    if (is_even()) return static_cast<std::uint8_t>(std::min(last_, std::max(0.0F, value - start_)));
    std::size_t code = 0;
    for (std::size_t step = borders_.size() / 2; step > 0; step /= 2)
      code += value > borders_[code + step] ? step : 0;
    return static_cast<std::uint8_t>(code);
  }

 private:
  float start_;
  float last_;
  std::vector<float> borders_;  // below each level, padded to a power of two; empty for even levels
};

// For ggml's block types that round each value by itself. The codes are left empty.
Lattice lattice_of(DType type, std::span<const std::byte> blocks);
// Leaves the scales in `blocks` as they are.
void set_codes(DType type, std::span<const std::uint8_t> codes, std::span<std::byte> blocks);

}  // namespace weigh
