#include "write/rounding/nvfp4.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/codecs/groups.h"

namespace weigh {
namespace {

constexpr std::size_t kGroup = 16;
// The level that a group's largest value may land on, before it is clipped to 6.
constexpr float kLeastTop = 3.5F;
constexpr float kMostTop = 7.5F;
// Times 6 / kLeastTop, that stays below 256, from where E4M3 has no whole octave left.
constexpr float kLargestUsualScale = 144;

// The positive ones.
std::span<const float> storable_scales() { return fp8_levels().subspan(fp8_levels().size() / 2 + 1); }

float error_at(std::span<const float, kGroup> sizes, std::span<const float, kGroup> costs, float scale) {
  constexpr float kRounder = 0x1.8p23F;
  const float inverse = 1 / scale;
  std::array<float, kGroup> errors{};
  for (std::size_t i = 0; i < kGroup; ++i) {
    const float level = std::min(sizes[i] * inverse, 6.0F);
    const float rounder = kRounder * (level < 2 ? 0.5F : level < 4 ? 1.0F : 2.0F);
    const float error = (level + rounder - rounder) * scale - sizes[i];
    errors[i] = costs[i] * error * error;
  }
  float sum = 0;
  for (const float error : errors) sum += error;
  return sum;
}

}  // namespace

std::span<const float> nvfp4_levels() {
  static constexpr std::array<float, 16> kLevels{-6, -4,   -3, -2,   -1.5F, -1, -0.5F, 0,
                                                 0,  0.5F, 1,  1.5F, 2,     3,  4,     6};
  return kLevels;
}

float nvfp4_global_scale(float peak) {
  return peak > 0 ? std::ldexp(1.0F, std::clamp(std::ilogb(6.0 * kLargestUsualScale / peak), -100, 100)) : 1;
}

bool fit_nvfp4_scales(std::span<const float> values, std::span<const float> costs, float global_scale,
                      Lattice& lattice) {
  const std::span<const float> scales = storable_scales();
  std::array<float, kGroup> sizes{};
  std::array<float, kGroup> weights{};
  weights.fill(1);
  for (std::size_t start = 0; start < values.size(); start += kGroup) {
    for (std::size_t i = 0; i < kGroup; ++i) sizes[i] = std::abs(values[start + i]) * global_scale;
    if (!std::ranges::all_of(sizes, [](float size) { return std::isfinite(size); })) return false;
    if (!costs.empty()) std::ranges::copy(costs.subspan(start, kGroup), weights.begin());
    const float peak = std::ranges::max(sizes);
    auto scale = std::ranges::lower_bound(scales.begin(), scales.end() - 1, peak / kMostTop);
    float best = *scale;
    float least = error_at(sizes, weights, best);
    for (++scale; scale != scales.end() && *scale * kLeastTop <= peak; ++scale) {
      const float error = error_at(sizes, weights, *scale);
      if (error < least) best = *scale;
      least = std::min(least, error);
    }
    lattice.scales.push_back(best / global_scale);
  }
  lattice.offsets.resize(lattice.scales.size());
  return true;
}

Leeway nvfp4_leeway(const Lattice& lattice, float global_scale) {
  // E4M3 has eight steps to an octave, and even ones below 2^-6.
  Leeway leeway{{1, 16}};
  for (const float scale : lattice.scales)
    leeway.scale_units.push_back(
        std::ldexp(1 / global_scale, std::max(std::ilogb(scale * global_scale), -6) - 3));
  return leeway;
}

}  // namespace weigh
