// The searches for scales that all block types share.
//
// Each lane works on a sub-block of its own, so there are no branches and no sums across lanes, and the
// result does not depend on the width of the vectors. A candidate is rounded once; a few weighted sums
// over its levels then give its error, and the best scale for those levels, in closed form.
//
// Lists of candidates are chosen greedily, the most useful first, on Student-t values with and without
// importances.
//
// MulAdd is fused on some CPUs only. It is used just where the product is exact, so both kinds agree.
#if defined(WEIGH_CODECS_SEARCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGH_CODECS_SEARCH_INL_H
#undef WEIGH_CODECS_SEARCH_INL_H
#else
#define WEIGH_CODECS_SEARCH_INL_H
#endif

#include <span>

#include "base/codecs/grids-inl.h"
#include "base/codecs/packing.h"
#include "base/codecs/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {

// The next F16 away from zero, as if its exponent had no upper limit. Rounding a scale to nearest instead
// would clip the largest values, badly so among the subnormals.
HWY_INLINE Floats round_out_to_half(Floats values) {
  constexpr std::uint32_t kDropped = (1U << kHalfDroppedBits) - 1;
  const Floats magnitude = hn::Abs(values);
  const Floats normal = from_bits((bits_of(magnitude) + word(kDropped)) & word(~kDropped));
  const Floats subnormal = hn::Ceil(magnitude * splat(1 / kHalfQuantum)) * splat(kHalfQuantum);
  const Floats rounded = hn::IfThenElse(magnitude < splat(kMinNormalHalf), subnormal, normal);
  return hn::IfThenElseZero(magnitude > splat(0.0f), hn::CopySignToAbs(rounded, values));  // never -0
}

HWY_INLINE bool fits_half(Floats values) { return hn::AllTrue(kFloats, hn::Abs(values) <= splat(kMaxHalf)); }

// The nearest F16, likewise. Adding a number 13 bits larger drops the bits that F16 lacks.
HWY_INLINE Floats round_to_half(Floats values) {
  const Floats anchor = hn::Max(power_below(hn::Abs(values)), splat(kMinNormalHalf)) * splat(0x1.8p13f);
  return (values + anchor) - anchor;
}

// A sub-block decodes as scale * level + offset.
struct Line {
  Floats scale, offset;
};

HWY_INLINE Line through_zero(Floats scale) { return {scale, splat(0.0f)}; }

// Where a value lies among the levels of grid G.
template <class G>
HWY_INLINE Floats position(Floats value, Floats inverse_scale, Floats offset) {
  if constexpr (G::kOffset != Offset::kNone) value -= offset;
  return value * inverse_scale;
}

// Weighted sums over a sub-block.
struct Sums {
  Floats level, level_squared, level_value;
};

// Even and odd values are summed apart, or each addition would wait for the one before.
template <class G>
HWY_INLINE Sums sum_levels(const Strip<G::kValues>& strip, const Line& line) {
  const Floats inverse_scale = inverse_or_zero(line.scale);
  const Floats zero = splat(0.0f);
  Sums even{zero, zero, zero};
  Sums odd{zero, zero, zero};
  for (std::size_t first = 0; first < G::kValues; first += 4) {
#pragma GCC unroll 4
    for (std::size_t j = 0; j < 4; ++j) {
      const std::size_t i = first + j;
      Sums& sums = j % 2 == 0 ? even : odd;
      const Floats level = G::level(position<G>(strip.value[i], inverse_scale, line.offset));
      const Floats weighted_level = strip.weight[i] * level;
      if constexpr (G::kOffset != Offset::kNone) sums.level += weighted_level;
      sums.level_squared = hn::MulAdd(weighted_level, level, sums.level_squared);
      sums.level_value = hn::MulAdd(strip.weighted_value[i], level, sums.level_value);
    }
  }
  return {even.level + odd.level, even.level_squared + odd.level_squared, even.level_value + odd.level_value};
}

// The weighted squared error, less the weighted sum of squared values, which all candidates share.
template <class G>
HWY_INLINE Floats error_of(const Strip<G::kValues>& strip, const Sums& sums, const Line& line) {
  const Floats two = splat(2.0f);
  const Floats error = line.scale * (line.scale * sums.level_squared - two * sums.level_value);
  if constexpr (G::kOffset == Offset::kNone) return error;
  return error + line.offset * (line.offset * strip.sum_weight +
                                two * (line.scale * sums.level - strip.sum_weighted_value));
}

// A line, its error as error_of gives it, and how fast that grows with the square of a change of scale.
struct Fit {
  Line line;
  Floats error, stiffness;
};

// The line with the least error for the levels that were summed.
template <class G>
HWY_INLINE Fit least_squares(const Strip<G::kValues>& strip, const Sums& sums) {
  if constexpr (G::kOffset == Offset::kNone) {
    const Floats scale = divide_or_zero(sums.level_value, sums.level_squared);
    return {through_zero(scale), hn::Neg(scale * sums.level_value), sums.level_squared};
  }
  const Floats inverse_weight = splat(1.0f) / strip.sum_weight;
  const Floats mean_level = sums.level * inverse_weight;
  const Floats spread = sums.level_squared - mean_level * sums.level;
  const Floats slope = (sums.level_value - mean_level * strip.sum_weighted_value) / spread;
  // With equal levels the spread is only rounding noise.
  const Floats scale = hn::IfThenElseZero(spread > splat(1e-5f) * sums.level_squared, slope);
  Line line{scale, (strip.sum_weighted_value - scale * sums.level) * inverse_weight};
  if constexpr (G::kOffset == Offset::kNotPositive) {
    const auto positive = line.offset > splat(0.0f);
    line = {hn::IfThenElse(positive, divide_or_zero(sums.level_value, sums.level_squared), scale),
            hn::IfThenZeroElse(positive, line.offset)};
  }
  return {line, error_of<G>(strip, sums, line), spread};
}

HWY_INLINE Fit nothing_tried() {
  return {through_zero(splat(0.0f)), splat(std::numeric_limits<float>::max()), splat(0.0f)};
}

// The first of equals stays.
HWY_INLINE void keep_better(const Fit& fit, Fit& best) {
  const auto better = fit.error < best.error;
  best.line.scale = hn::IfThenElse(better, fit.line.scale, best.line.scale);
  best.line.offset = hn::IfThenElse(better, fit.line.offset, best.line.offset);
  best.error = hn::IfThenElse(better, fit.error, best.error);
  best.stiffness = hn::IfThenElse(better, fit.stiffness, best.stiffness);
}

// Tries a line as it is: for one that the type can store.
template <class G>
HWY_INLINE void try_line(const Strip<G::kValues>& strip, const Line& line, Fit& best) {
  const Sums sums = sum_levels<G>(strip, line);
  keep_better({line, error_of<G>(strip, sums, line), sums.level_squared}, best);
}

// Fits a scale alone. Each candidate maps the extreme value to one of `extreme_levels`, rounds, and takes
// the scale that best fits the result.
template <class G>
HWY_INLINE Fit fit_scale(const Strip<G::kValues>& strip, std::span<const float> extreme_levels) {
  const Floats extreme = extreme_value(strip);
  Fit best = nothing_tried();
  for (const float level : extreme_levels) {
    keep_better(least_squares<G>(strip, sum_levels<G>(strip, through_zero(extreme * splat(1 / level)))),
                best);
  }
  return best;
}

// The levels that a candidate maps the lowest and the highest value to.
struct EndLevels {
  float low, high;
};

// Fits a scale and an offset.
template <class G>
HWY_INLINE Fit fit_line(const Strip<G::kValues>& strip, std::span<const EndLevels> candidates) {
  const Floats lowest = G::kOffset == Offset::kAny ? strip.lowest : hn::Min(strip.lowest, splat(0.0f));
  Fit best = nothing_tried();
  for (const EndLevels& ends : candidates) {
    const Floats scale = (strip.highest - lowest) * splat(1 / (ends.high - ends.low));
    keep_better(least_squares<G>(strip, sum_levels<G>(strip, {scale, lowest - scale * splat(ends.low)})),
                best);
  }
  return best;
}

// The candidates of IQ4_NL and IQ4_XS. Either end of their grid may take the extreme value.
inline constexpr float kUnevenExtremeLevels[] = {-128, 114, -108, -136, -122, 122, 110, -102, -148, 90};

}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
