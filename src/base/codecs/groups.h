// Scale search and rounding for formats that keep their scales apart from their codes. The same on every CPU.
#pragma once

#include <cstdint>
#include <span>
#include "base/codecs/lattice.h"

namespace weigh {

std::span<const float> nf4_levels();
// E4M3's finite values, with one zero.
std::span<const float> fp8_levels();

enum class OffsetRule : std::uint8_t {
  kNone,
  kFree,
  kWholeSteps,  // a zero point: minus the scale times one of the levels
};

// The lattice has its levels, and a group that divides by four. Offsets need even levels from zero.
// `costs` is empty, or one for each value. Scales are positive. Returns false for NaN or infinity.
[[nodiscard]] bool fit_scales(std::span<const float> values, std::span<const float> costs, OffsetRule rule,
                              Lattice& lattice);

// Sets the codes, given the scales and offsets as they will be stored.
void round_to_nearest(std::span<const float> values, Lattice& lattice);

}  // namespace weigh
