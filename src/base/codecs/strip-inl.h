// Loads sub-blocks into lanes, and gives each value the weight that its squared error has in the searches.
#if defined(WEIGH_CODECS_STRIP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIGH_CODECS_STRIP_INL_H
#undef WEIGH_CODECS_STRIP_INL_H
#else
#define WEIGH_CODECS_STRIP_INL_H
#endif

#include <limits>

#include "base/codecs/families.h"
#include "base/codecs/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {

// kLanes sub-blocks, one in each lane.
template <std::size_t kValues>
struct Strip {
  Floats value[kValues];
  Floats weight[kValues];          // 10 significant bits: its product with a squared level is exact
  Floats weighted_value[kValues];  // 17 significant bits: its product with a level is exact
  Floats lowest, highest;
  Floats sum_weight, sum_weighted_value;
  Floats weight_unit;  // what a weight of 1 is worth, for comparing sub-blocks

  // GCC would compile an implicit constructor for the baseline CPU, and then fail to inline NEON's.
  HWY_INLINE Strip() {}
};

template <int kBits>
HWY_INLINE Floats keep_significant_bits(Floats values) {
  return from_bits(bits_of(values) & word(~0U << (24 - kBits)));
}

// Zero where the divisor is so small that every type stores zeros anyway.
HWY_INLINE Floats divide_or_zero(Floats dividend, Floats divisor) {
  return hn::IfThenElseZero(hn::Abs(divisor) > splat(1e-18f), dividend / divisor);
}

HWY_INLINE Floats inverse_or_zero(Floats divisor) { return divide_or_zero(splat(1.0f), divisor); }

// The power of two at or below a magnitude, held to where both it and its inverse are normal.
HWY_INLINE Floats power_below(Floats magnitude) {
  return hn::Clamp(from_bits(bits_of(magnitude) & word(0x7F800000)), splat(0x1p-126f), splat(0x1p126f));
}

HWY_INLINE Floats inverse_of_power(Floats power) { return from_bits(word(254U << 23) - bits_of(power)); }

// Transposes the importances into `weight`, and returns each sub-block's largest.
template <std::size_t kValues>
HWY_INLINE Floats load_importance(const float* importance, Strip<kValues>& strip) {
  Floats largest = splat(0.0f);
  for (std::size_t i = 0; i < kValues; i += 4) {
    Floats x[4];
    load_columns(importance + i, kValues, x);
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) strip.weight[i + j] = x[j];
    largest = hn::Max(largest, hn::Max(hn::Max(x[0], x[1]), hn::Max(x[2], x[3])));
  }
  return largest;
}

// A value's weight is its importance times 1 + |value| / (the root mean square of its sub-block).
// Importances are scaled by a power of two, so that any finite ones will do, and none counts as quite zero,
// so that no value is left out of the fit altogether.
template <bool kHasImportance, std::size_t kValues>
HWY_INLINE void set_weights(const float* importance, Floats inverse_rms, Strip<kValues>& strip) {
  const Floats largest = kHasImportance ? load_importance(importance, strip) : splat(1.0f);
  strip.weight_unit = power_below(largest);
  const Floats inverse_unit = inverse_of_power(strip.weight_unit);
  const Floats least =
      hn::IfThenElse(largest > splat(0.0f), largest * inverse_unit * splat(0x1p-15f), splat(0x1p-24f));
  Floats sum_weight = splat(0.0f);
  Floats sum_weighted_value = splat(0.0f);
  for (std::size_t first = 0; first < kValues; first += 4) {
    Floats weight[4], weighted_value[4];
#pragma GCC unroll 4
    for (std::size_t j = 0; j < 4; ++j) {
      const std::size_t i = first + j;
      weight[j] = splat(1.0f) + hn::Abs(strip.value[i]) * inverse_rms;
      if constexpr (kHasImportance) weight[j] *= strip.weight[i] * inverse_unit + least;
      strip.weight[i] = weight[j] = keep_significant_bits<10>(weight[j]);
      strip.weighted_value[i] = weighted_value[j] = keep_significant_bits<17>(weight[j] * strip.value[i]);
    }
    sum_weight += (weight[0] + weight[1]) + (weight[2] + weight[3]);
    sum_weighted_value += (weighted_value[0] + weighted_value[1]) + (weighted_value[2] + weighted_value[3]);
  }
  strip.sum_weight = sum_weight;
  strip.sum_weighted_value = sum_weighted_value;
}

// Returns false if a value is NaN, or so large that the sums could overflow.
template <std::size_t kValues>
HWY_INLINE bool load_strip(Input input, Strip<kValues>& strip) {
  Floats lowest = splat(std::numeric_limits<float>::max());
  Floats highest = hn::Neg(lowest);
  Floats sum_squares = splat(0.0f);
  for (std::size_t i = 0; i < kValues; i += 4) {
    Floats x[4];
    load_columns(input.values + i, kValues, x);
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) strip.value[i + j] = x[j];
    lowest = hn::Min(lowest, hn::Min(hn::Min(x[0], x[1]), hn::Min(x[2], x[3])));
    highest = hn::Max(highest, hn::Max(hn::Max(x[0], x[1]), hn::Max(x[2], x[3])));
    sum_squares += (x[0] * x[0] + x[1] * x[1]) + (x[2] * x[2] + x[3] * x[3]);
  }
  if (!hn::AllTrue(kFloats, sum_squares < splat(1e24f))) return false;
  strip.lowest = lowest;
  strip.highest = highest;
  const Floats inverse_rms = inverse_or_zero(hn::Sqrt(sum_squares * splat(1.0f / kValues)));
  if (input.importance == nullptr) {
    set_weights<false>(nullptr, inverse_rms, strip);
  } else {
    set_weights<true>(input.importance, inverse_rms, strip);
  }
  return true;
}

// The value of the largest magnitude, with its sign.
template <std::size_t kValues>
HWY_INLINE Floats extreme_value(const Strip<kValues>& strip) {
  return hn::IfThenElse(strip.highest > hn::Neg(strip.lowest), strip.highest, strip.lowest);
}

}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
