#include "codecs/arithmetic.h"

#include "codecs/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/arithmetic.cpp"
#include <hwy/foreach_target.h>

#include "codecs/lanes-inl.h"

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

}  // namespace
}  // namespace weigh::codecs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weigh {
namespace codecs {
HWY_EXPORT(add_scaled_simd);
}

void add_scaled(std::span<const float> values, float factor, std::span<float> sums) {
  using namespace codecs;
  HWY_DYNAMIC_DISPATCH(add_scaled_simd)(values.data(), values.size(), factor, sums.data());
}

}  // namespace weigh
#endif
