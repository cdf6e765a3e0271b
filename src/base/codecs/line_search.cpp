#include "base/codecs/line_search.h"

#include "base/codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/codecs/line_search.cpp"
#include <hwy/foreach_target.h>

#include "base/codecs/search-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

// So many lines are rounded side by side, since each waits for its own last column.
constexpr std::size_t kBatch = 8;
// Neighbouring lines differ by this much of a level at their ends.
constexpr float kFreeLineGap = 0.15F;
constexpr float kTiedLineGap = 0.1F;

// Of kLanes rows.
class LineSearch {
 public:
  HWY_INLINE LineSearch(const GroupCosts& group, GroupStrip& strip, std::size_t row)
      : group_(group),
        strip_(strip),
        row_(row),
        columns_(group.costs.size()),
        is_even_(group.levels[1] - group.levels[0] == 1),
        own_{load(strip.scales), load(strip.offsets)},
        best_(own_),
        least_(splat(0)) {
    for (std::size_t j = 0; j < columns_; ++j) {
      aims_[j] = load(strip.gradients[j]);
      for (std::size_t i = 0; i < j; ++i) aims_[j] = hn::NegMulAdd(weight(j, i), aims_[i], aims_[j]);
    }
    for (std::size_t j = 0; j < columns_; ++j) {
      const Floats shift = aims_[j] / splat(group.costs[j]);
      least_ += shift * aims_[j];
      aims_[j] = load(strip.rounded[j]) + shift;
    }
  }

  HWY_INLINE void run() {
    const Floats before = least_;
    if (group_.leeway.offset_units.empty()) {
      try_tied_lines();
    } else {
      try_free_lines();
    }
    const auto is_better = least_ < before;
    Floats cost;
    round_on<1>(&best_, &cost, [&](std::size_t column, Floats value) HWY_ATTR {
      store(hn::IfThenElse(is_better, value, load(strip_.rounded[column])), strip_.rounded[column]);
    });
    store(best_.scale, strip_.scales);
    store(best_.offset, strip_.offsets);
  }

 private:
  HWY_INLINE Floats load(const TileRow& from) const { return hn::Load(kFloats, &from[row_]); }
  HWY_INLINE void store(Floats values, TileRow& to) const { hn::Store(values, kFloats, &to[row_]); }
  HWY_INLINE Floats weight(std::size_t i, std::size_t j) const {
    return splat(group_.weights[i * columns_ + j]);
  }
  HWY_INLINE float half_span() const { return static_cast<float>(group_.levels.size() - 1) / 2; }

  // The storable number that is `steps` times about `gap` from `size`.
  static HWY_INLINE Floats step_from(Floats size, Floats unit, Counts counts, Floats gap, float steps) {
    const Floats stride = hn::Max(hn::Round(hn::Abs(divide_or_zero(gap, unit))), splat(1));
    const Floats count = hn::Round(divide_or_zero(size, unit)) + stride * splat(steps);
    return unit * hn::Clamp(count, splat(counts.least), splat(counts.most));
  }

  HWY_INLINE void try_free_lines() {
    const Leeway& leeway = group_.leeway;
    const Floats gap = own_.scale * splat(kFreeLineGap);
    for (int step = -3; step <= 4; ++step) {
      const Floats scale = step_from(own_.scale, load(strip_.scale_units), leeway.scales,
                                     gap / splat(half_span()), static_cast<float>(step));
      const Floats centred = own_.offset + (own_.scale - scale) * splat(half_span());
      Line lines[kBatch]{};  // GCC gives an implicit constructor no SIMD target, which fails on Arm
      for (std::size_t i = 0; i < kBatch; ++i)
        lines[i] = {scale, step_from(centred, load(strip_.offset_units), leeway.offsets, gap,
                                     static_cast<float>(i) - 4)};
      try_batch(lines);
    }
  }

  // The levels are not quite symmetric, so a scale of the other sign gives other values.
  HWY_INLINE void try_tied_lines() {
    const Counts counts = group_.leeway.scales;
    const Floats zero_level = divide_or_zero(own_.offset, own_.scale);
    const Floats gap = own_.scale * splat(kTiedLineGap / half_span());
    // A group of zeros keeps its token scale, since some loaders divide by it.
    const auto is_blank = hn::Abs(own_.scale) <= splat(1e-18F);
    for (std::size_t batch = 0; batch < (counts.least < 0 ? 4 : 2); ++batch) {
      Line lines[kBatch]{};
      for (std::size_t i = 0; i < kBatch; ++i) {
        const Floats scale = step_from(batch < 2 ? own_.scale : hn::Neg(own_.scale), load(strip_.scale_units),
                                       counts, gap, static_cast<float>(batch % 2 * kBatch + i) - 8);
        lines[i] = {hn::IfThenElse(is_blank, own_.scale, scale),
                    hn::IfThenElse(is_blank, own_.offset, scale * zero_level)};
      }
      try_batch(lines);
    }
  }

  HWY_INLINE void try_batch(const Line* lines) {
    Floats costs[kBatch];
    round_on<kBatch>(lines, costs, [](std::size_t /*column*/, Floats /*value*/) HWY_ATTR {});
    for (std::size_t i = 0; i < kBatch; ++i) {
      const auto is_better = costs[i] < least_;
      least_ = hn::IfThenElse(is_better, costs[i], least_);
      best_ = {hn::IfThenElse(is_better, lines[i].scale, best_.scale),
               hn::IfThenElse(is_better, lines[i].offset, best_.offset)};
    }
  }

  template <std::size_t kCount>
  HWY_INLINE void to_levels(Floats* places) const {
    const std::span<const float> levels = group_.levels;
    if (is_even_) {
#pragma GCC unroll 8
      for (std::size_t n = 0; n < kCount; ++n)
        places[n] = hn::Clamp(hn::Round(places[n]), splat(levels.front()), splat(levels.back()));
      return;
    }
    Floats nearest[kCount];
#pragma GCC unroll 8
    for (std::size_t n = 0; n < kCount; ++n) nearest[n] = splat(levels.front());
    for (std::size_t i = 1; i < levels.size(); ++i) {
      const Floats border = splat((levels[i - 1] + levels[i]) / 2);
#pragma GCC unroll 8
      for (std::size_t n = 0; n < kCount; ++n)
        nearest[n] = hn::IfThenElse(places[n] > border, splat(levels[i]), nearest[n]);
    }
#pragma GCC unroll 8
    for (std::size_t n = 0; n < kCount; ++n) places[n] = nearest[n];
  }

  template <std::size_t kCount, typename OnValue>
  HWY_NOINLINE void round_on(const Line* lines, Floats* costs, const OnValue& on_value) const {
    Floats changes[kWidestSearchedGroup][kCount];
    Floats inverses[kCount];
    for (std::size_t n = 0; n < kCount; ++n) {
      inverses[n] = inverse_or_zero(lines[n].scale);
      costs[n] = splat(0);
    }
    for (std::size_t j = columns_; j-- > 0;) {
      Floats aims[kCount];
      Floats places[kCount];
#pragma GCC unroll 8
      for (std::size_t n = 0; n < kCount; ++n) aims[n] = aims_[j];
      for (std::size_t i = columns_ - 1; i > j; --i) {
        const Floats share = weight(i, j);
#pragma GCC unroll 8
        for (std::size_t n = 0; n < kCount; ++n) aims[n] = hn::MulAdd(share, changes[i][n], aims[n]);
      }
#pragma GCC unroll 8
      for (std::size_t n = 0; n < kCount; ++n) places[n] = (aims[n] - lines[n].offset) * inverses[n];
      to_levels<kCount>(places);
      const Floats before = load(strip_.rounded[j]);
      const Floats cost = splat(group_.costs[j]);
#pragma GCC unroll 8
      for (std::size_t n = 0; n < kCount; ++n) {
        const Floats value = hn::MulAdd(places[n], lines[n].scale, lines[n].offset);
        const Floats miss = aims[n] - value;
        changes[j][n] = before - value;
        costs[n] = hn::MulAdd(cost * miss, miss, costs[n]);
        on_value(j, value);
      }
    }
  }

  const GroupCosts& group_;
  GroupStrip& strip_;
  std::size_t row_;
  std::size_t columns_;
  bool is_even_;
  Line own_;
  Line best_;
  Floats least_;
  Floats aims_[kWidestSearchedGroup];
};

void search_lines_simd(const GroupCosts& group, GroupStrip& strip) {
  for (std::size_t row = 0; row < kTileSide; row += kLanes) LineSearch(group, strip, row).run();
}

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh {
namespace codecs {
HWY_EXPORT(search_lines_simd);
}  // namespace codecs

void search_lines(const GroupCosts& group, GroupStrip& strip) {
  using namespace codecs;
  HWY_DYNAMIC_DISPATCH(search_lines_simd)(group, strip);
}

}  // namespace weigh
#endif
