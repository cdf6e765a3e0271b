#include "base/codecs/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "base/codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/codecs/arithmetic.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "base/codecs/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weigh::codecs::HWY_NAMESPACE {
namespace {

void add_scaled_simd(const float* values, std::size_t count, float factor, float* sums) {
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(hn::LoadU(kFloats, sums + i) + splat(factor) * hn::LoadU(kFloats, values + i), kFloats,
               sums + i);
  }
  for (; i < count; ++i) sums[i] += factor * values[i];
}

void add_squares_simd(const float* values, std::size_t count, float* sums) {
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Floats lanes = hn::LoadU(kFloats, values + i);
    hn::StoreU(hn::LoadU(kFloats, sums + i) + lanes * lanes, kFloats, sums + i);
  }
  for (; i < count; ++i) sums[i] += values[i] * values[i];
}

std::size_t round_to_even_levels_simd(const AimedColumn& column, float lowest, float highest) {
  const hn::Rebind<std::uint8_t, decltype(kFloats)> bytes;
  std::size_t i = 0;
  for (; i + kLanes <= column.rows; i += kLanes) {
    const Floats value = hn::LoadU(kFloats, column.values + i);
    const Floats scale = hn::LoadU(kFloats, column.scales + i);
    const Floats offset = hn::LoadU(kFloats, column.offsets + i);
    const Floats steps =
        (value + hn::LoadU(kFloats, column.shifts + i) - offset) / scale - splat(lowest - 0.5F);
    const Ints code =
        hn::ConvertTo(kInts, hn::Min(hn::IfThenElseZero(steps > splat(0), steps), splat(highest - lowest)));
    hn::StoreU(value - (scale * (hn::ConvertTo(kFloats, code) + splat(lowest)) + offset), kFloats,
               column.errors + i);
    hn::StoreU(hn::DemoteTo(bytes, code), bytes, column.codes + i);
  }
  return i;
}

Softmax softmax_simd(const float* logits, std::size_t count, float* probabilities) {
  constexpr float kNegligible = -80;
  const std::size_t whole = count / kLanes * kLanes;
  Floats peaks = splat(logits[0]);
  Floats flaws = splat(0);  // NaN once any logit is
  for (std::size_t i = 0; i < whole; i += kLanes) {
    const Floats values = hn::LoadU(kFloats, logits + i);
    peaks = hn::Max(peaks, values);
    flaws = hn::IfThenElse(values == values, flaws, values);
  }
  float peak = hn::GetLane(hn::MaxOfLanes(kFloats, peaks));
  for (std::size_t i = whole; i < count; ++i) peak = std::max(peak, logits[i]);

  // Short runs in floats, so that a large term does not swallow the small ones.
  double sum = hn::GetLane(hn::SumOfLanes(kFloats, flaws));
  for (std::size_t start = 0; start < whole; start += 16 * kLanes) {
    Floats sums = splat(0);
    for (std::size_t i = start; i < std::min(whole, start + 16 * kLanes); i += kLanes) {
      const Floats terms =
          hn::Exp(kFloats, hn::Max(hn::LoadU(kFloats, logits + i) - splat(peak), splat(kNegligible)));
      sums = sums + terms;
      if (probabilities != nullptr) hn::StoreU(terms, kFloats, probabilities + i);
    }
    sum += hn::GetLane(hn::SumOfLanes(kFloats, sums));
  }
  for (std::size_t i = whole; i < count; ++i) sum += std::exp(logits[i] - peak);
  if (probabilities != nullptr) {
    const auto share = static_cast<float>(1 / sum);
    for (std::size_t i = 0; i < whole; i += kLanes)
      hn::StoreU(hn::LoadU(kFloats, probabilities + i) * splat(share), kFloats, probabilities + i);
    for (std::size_t i = whole; i < count; ++i) probabilities[i] = std::exp(logits[i] - peak) * share;
  }
  return {peak + static_cast<float>(std::log(sum)),
          static_cast<std::size_t>(std::find(logits, logits + count, peak) - logits)};
}

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh {
namespace codecs {
HWY_EXPORT(add_scaled_simd);
HWY_EXPORT(add_squares_simd);
HWY_EXPORT(round_to_even_levels_simd);
HWY_EXPORT(softmax_simd);
}  // namespace codecs

void add_scaled(std::span<const float> values, float factor, std::span<float> sums) {
  using namespace codecs;
  HWY_DYNAMIC_DISPATCH(add_scaled_simd)(values.data(), values.size(), factor, sums.data());
}

void add_squares_to(std::span<const float> values, std::span<float> sums) {
  using namespace codecs;
  HWY_DYNAMIC_DISPATCH(add_squares_simd)(values.data(), values.size(), sums.data());
}

std::size_t round_to_even_levels(const AimedColumn& column, float lowest, float highest) {
  using namespace codecs;
  return HWY_DYNAMIC_DISPATCH(round_to_even_levels_simd)(column, lowest, highest);
}

Softmax softmax(std::span<const float> logits, std::span<float> probabilities) {
  using namespace codecs;
  return HWY_DYNAMIC_DISPATCH(softmax_simd)(logits.data(), logits.size(),
                                            probabilities.empty() ? nullptr : probabilities.data());
}

}  // namespace weigh
#endif
