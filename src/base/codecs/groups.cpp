#include "base/codecs/groups.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/codecs/groups.cpp"
#include <hwy/aligned_allocator.h>
#include <hwy/foreach_target.h>

#include "base/codecs/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

constexpr float kLeastScale = 1e-20F;

// Each kind of grid gives a number's nearest level, and that level's place among them all.
struct EvenGrid {
  Floats low;
  Floats high;

  HWY_INLINE Floats level(Floats x) const { return hn::Min(hn::Max(hn::Round(x), low), high); }
  HWY_INLINE Floats code(Floats x) const { return level(x) - low; }
};

struct TableGrid {
  const float* levels;

  template <typename Give>
  HWY_INLINE Floats choose(Floats x, Give give) const {
    Floats result = splat(give(0));
    for (int i = 1; i < 16; ++i)
      result = hn::IfThenElse(x > splat((levels[i - 1] + levels[i]) / 2), splat(give(i)), result);
    return result;
  }
  HWY_INLINE Floats level(Floats x) const {
    return choose(x, [this](int i) { return levels[i]; });
  }
  HWY_INLINE Floats code(Floats x) const {
    return choose(x, [](int i) { return static_cast<float>(i); });
  }
};

struct Fp8Grid {
  // Adding a number 2^20 times as large leaves three bits of the fraction.
  static HWY_INLINE Floats level(Floats x) {
    const Floats size = hn::Min(hn::Abs(x), splat(448));
    const Floats large =
        hn::Max(from_bits(bits_of(size) & word(0x7F800000)), splat(0x1p-6F)) * splat(0x1p20F);
    return hn::CopySign((size + large) - large, x);
  }
  static HWY_INLINE Floats code(Floats x) {
    const Floats size = hn::Abs(level(x));
    const Floats normal =
        hn::ConvertTo(kFloats, hn::BitCast(kInts, hn::ShiftRight<20>(bits_of(size))) - integer(120 << 3));
    return splat(126) + hn::CopySign(hn::IfThenElse(size < splat(0x1p-6F), size * splat(512), normal), x);
  }
};

// One group in each lane.
struct Columns {
  std::size_t count;
  Floats* values;
  Floats* weights;
  Floats least;
  Floats most;
};

struct Fit {
  Floats score;  // the weighted energy that the codes explain
  Floats scale;
  Floats offset;

  HWY_INLINE void consider(Floats new_score, Floats new_scale, Floats new_offset) {
    const auto is_better = hn::And(new_score > score, new_scale > splat(kLeastScale));
    score = hn::IfThenElse(is_better, new_score, score);
    scale = hn::IfThenElse(is_better, new_scale, scale);
    offset = hn::IfThenElse(is_better, new_offset, offset);
  }
};

// Rounds at `step`, then takes the least-squares scale for those codes.
template <typename Grid>
HWY_INLINE void try_step(const Columns& columns, const Grid& grid, Floats step, Floats zero_point,
                         Fit& best) {
  const Floats inverse = splat(1) / hn::Max(step, splat(kLeastScale));
  Floats xq = splat(0);
  Floats qq = splat(0);
  for (std::size_t i = 0; i < columns.count; ++i) {
    const Floats level = grid.level(columns.values[i] * inverse);
    const Floats weighted = columns.weights[i] * level;
    xq = xq + weighted * columns.values[i];
    qq = qq + weighted * level;
  }
  const Floats scale = xq / hn::Max(qq, splat(kLeastScale));
  best.consider(scale * xq, scale, hn::Neg(zero_point * scale));
}

Fit fit_symmetric(const Columns& columns, std::span<const float> levels) {
  const Floats whole = hn::Max(columns.most / splat(levels.back()), columns.least / splat(levels.front()));
  const EvenGrid even{splat(levels.front()), splat(levels.back())};
  Fit best{splat(-1), splat(kLeastScale), splat(0)};
  if (levels.data() == fp8_levels().data()) {
    // A float loses nothing by a larger scale, and may fit it better.
    for (const float factor : {1.0F, 1.19F, 1.41F, 1.68F})
      try_step(columns, Fp8Grid(), whole * splat(factor), splat(0), best);
  } else if (levels.data() == nf4_levels().data()) {
    for (const float factor : {1.0F, 0.94F, 0.88F, 0.82F, 1.07F})
      try_step(columns, TableGrid{levels.data()}, whole * splat(factor), splat(0), best);
  } else {
    for (const float clipped : {0.0F, 0.25F, 0.5F, 0.8F, 1.1F, 1.5F, 2.0F, -0.25F, -0.5F})
      try_step(columns, even, whole * splat(levels.back() / (levels.back() + clipped)), splat(0), best);
  }
  return best;
}

Fit fit_zero_point(const Columns& columns, float top) {
  const Floats below = hn::Max(hn::Neg(columns.least), splat(0));
  const Floats range = hn::Max(hn::Max(columns.most, splat(0)) + below, splat(kLeastScale));
  const Floats lower = hn::Min(hn::Floor(below / range * splat(top)), splat(top - 1));
  Fit best{splat(-1), splat(kLeastScale), splat(0)};
  for (const Floats zero : {lower, lower + splat(1)}) {
    for (const float clipped : {0.0F, 0.5F, 1.0F, 1.6F, 2.4F, -0.5F})
      try_step(columns, EvenGrid{hn::Neg(zero), splat(top) - zero}, range / splat(top + clipped), zero, best);
  }
  return best;
}

Fit fit_affine(const Columns& columns, float top) {
  Floats mass = splat(kLeastScale);
  Floats mean = splat(0);
  for (std::size_t i = 0; i < columns.count; ++i) {
    mass = mass + columns.weights[i];
    mean = mean + columns.weights[i] * columns.values[i];
  }
  mean = mean / mass;
  const EvenGrid grid{splat(-top / 2), splat(top / 2)};
  Fit best{splat(-1), splat(kLeastScale), mean};
  // Values and levels are centred, so that the sums do not cancel.
  const auto try_line = [&](Floats step, Floats offset) HWY_ATTR {
    const Floats inverse = splat(1) / hn::Max(step, splat(kLeastScale));
    Floats q = splat(0);
    Floats xq = splat(0);
    Floats qq = splat(0);
    for (std::size_t i = 0; i < columns.count; ++i) {
      const Floats level =
          hn::Min(hn::Max(hn::Round((columns.values[i] - offset) * inverse) + grid.low, grid.low), grid.high);
      const Floats weighted = columns.weights[i] * level;
      q = q + weighted;
      xq = xq + weighted * (columns.values[i] - mean);
      qq = qq + weighted * level;
    }
    const Floats scale = xq / hn::Max(qq - q * q / mass, splat(kLeastScale));
    best.consider(scale * xq, scale, mean + scale * (grid.low - q / mass));
  };
  for (const float under : {-0.2F, 0.2F, 0.65F}) {
    for (const float over : {-0.2F, 0.2F, 0.65F}) {
      const Floats step = (columns.most - columns.least) / splat(top + under + over);
      try_line(step, columns.least + step * splat(under));
    }
  }
  for (int round = 0; round < 2; ++round) try_line(best.scale, best.offset);
  return best;
}

// Large values count more, as their errors hurt more than their squares say. False for NaN or infinity.
bool load_groups(const float* values, const float* costs, Columns& columns) {
  Floats energy = splat(0);
  Floats dearest = splat(kLeastScale);
  for (std::size_t i = 0; i < columns.count; i += 4) {
    load_columns(values + i, columns.count, columns.values + i);
    if (costs != nullptr) load_columns(costs + i, columns.count, columns.weights + i);
  }
  columns.least = columns.most = columns.values[0];
  for (std::size_t i = 0; i < columns.count; ++i) {
    columns.least = hn::Min(columns.least, columns.values[i]);
    columns.most = hn::Max(columns.most, columns.values[i]);
    energy = energy + columns.values[i] * columns.values[i];
    if (costs != nullptr) dearest = hn::Max(dearest, columns.weights[i]);
  }
  const Floats inverse =
      splat(1) / hn::Max(hn::Sqrt(energy / splat(static_cast<float>(columns.count))), splat(kLeastScale));
  for (std::size_t i = 0; i < columns.count; ++i) {
    const Floats cost = costs != nullptr ? columns.weights[i] / dearest + splat(1e-6F) : splat(1);
    columns.weights[i] = cost * (splat(1) + splat(0.5F) * hn::Abs(columns.values[i]) * inverse);
  }
  return hn::AllTrue(kFloats, energy < splat(INFINITY));
}

bool fit_scales_simd(std::span<const float> values, std::span<const float> costs, OffsetRule rule,
                     Lattice& lattice) {
  const std::size_t groups = values.size() / lattice.group;
  const std::size_t tile = kLanes * lattice.group;
  const auto buffer = hwy::AllocateAligned<float>(2 * tile);
  Columns columns{lattice.group, reinterpret_cast<Floats*>(buffer.get()),
                  reinterpret_cast<Floats*>(buffer.get() + tile)};
  lattice.scales.resize(groups + kLanes);
  lattice.offsets.resize(groups + kLanes);
  std::vector<float> padded;
  for (std::size_t first = 0; first < groups; first += kLanes) {
    const float* from = &values[first * lattice.group];
    const float* cost = costs.empty() ? nullptr : &costs[first * lattice.group];
    if (const std::size_t left = (groups - first) * lattice.group; left < tile) {
      padded.resize(2 * tile);
      from = std::copy_n(from, left, padded.data()) - left;
      if (cost != nullptr) cost = std::copy_n(cost, left, padded.data() + tile) - left;
    }
    if (!load_groups(from, cost, columns)) return false;
    const Fit fit = rule == OffsetRule::kNone   ? fit_symmetric(columns, lattice.levels)
                    : rule == OffsetRule::kFree ? fit_affine(columns, lattice.levels.back())
                                                : fit_zero_point(columns, lattice.levels.back());
    hn::StoreU(fit.scale, kFloats, &lattice.scales[first]);
    hn::StoreU(fit.offset, kFloats, &lattice.offsets[first]);
  }
  lattice.scales.resize(groups);
  lattice.offsets.resize(groups);
  return true;
}

template <typename Grid>
void round_groups(std::span<const float> values, const Grid& grid, Lattice& lattice) {
  const hn::Rebind<std::uint8_t, decltype(kInts)> bytes;
  // A vector may run into the next group, whose own turn then puts that right.
  lattice.codes.resize(values.size() + kLanes);
  std::array<float, kLanes> last{};
  for (std::size_t g = 0; g < lattice.scales.size(); ++g) {
    const Floats inverse = splat(1 / std::max(lattice.scales[g], kLeastScale));
    for (std::size_t i = g * lattice.group; i < (g + 1) * lattice.group; i += kLanes) {
      const bool is_whole = i + kLanes <= values.size();
      if (!is_whole) std::copy(&values[i], values.data() + values.size(), last.data());
      const Floats x =
          (hn::LoadU(kFloats, is_whole ? &values[i] : last.data()) - splat(lattice.offsets[g])) * inverse;
      hn::StoreU(hn::DemoteTo(bytes, hn::ConvertTo(kInts, grid.code(x))), bytes, &lattice.codes[i]);
    }
  }
  lattice.codes.resize(values.size());
}

void round_to_nearest_simd(std::span<const float> values, Lattice& lattice) {
  const std::span<const float> levels = lattice.levels;
  if (levels.data() == fp8_levels().data()) return round_groups(values, Fp8Grid(), lattice);
  if (!LevelFinder(levels).is_even()) return round_groups(values, TableGrid{levels.data()}, lattice);
  round_groups(values, EvenGrid{splat(levels.front()), splat(levels.back())}, lattice);
}

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh {
namespace codecs {
HWY_EXPORT(fit_scales_simd);
HWY_EXPORT(round_to_nearest_simd);
}  // namespace codecs

std::span<const float> nf4_levels() {
  // clang-format off
  static constexpr std::array<float, 16> kLevels{
      -1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0,
      0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1};
  // clang-format on
  return kLevels;
}

std::span<const float> fp8_levels() {
  static constexpr auto kLevels = [] {
    std::array<float, 253> levels{};
    for (int code = 1; code <= 126; ++code) {
      levels[126 + code] = static_cast<float>(code < 8 ? code : (8 + code % 8) << (code / 8 - 1)) / 512;
      levels[126 - code] = -levels[126 + code];
    }
    return levels;
  }();
  return kLevels;
}

bool fit_scales(std::span<const float> values, std::span<const float> costs, OffsetRule rule,
                Lattice& lattice) {
  using namespace codecs;
  return HWY_DYNAMIC_DISPATCH(fit_scales_simd)(values, costs, rule, lattice);
}

void round_to_nearest(std::span<const float> values, Lattice& lattice) {
  using namespace codecs;
  HWY_DYNAMIC_DISPATCH(round_to_nearest_simd)(values, lattice);
}

}  // namespace weigh
#endif
