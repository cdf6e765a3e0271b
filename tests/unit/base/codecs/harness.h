// Runs the codecs from tests.
#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>
#include <vector>

#include "base/codecs/codec.h"

namespace weigh {

using Bytes = std::vector<std::byte>;

// Calls `check` once with each instruction set that both the library and this CPU have, the best first.
template <class Check>
void on_every_target(const Check& check) {
  std::set<std::string_view> seen;
  for (std::int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    if (!seen.insert(simd_target_name()).second) continue;
    SCOPED_TRACE(simd_target_name());
    check();
    if (simd_target_name() == "SCALAR" || simd_target_name() == "EMU128") break;
  }
  hwy::SetSupportedTargetsForTest(0);
}

inline bool accepts(DType type, std::span<const float> values) {
  Bytes bytes(stored_bytes(type, values.size()));
  return encode(type, values, bytes);
}

// Both of these put the bytes at an odd address.
inline Bytes encoded(DType type, std::span<const float> values, std::span<const float> importance = {}) {
  Bytes bytes(1 + stored_bytes(type, values.size()), std::byte{0xA5});
  EXPECT_TRUE(encode(type, values, std::span(bytes).subspan(1), importance));
  return {bytes.begin() + 1, bytes.end()};
}

inline std::vector<float> decoded(DType type, std::span<const std::byte> bytes) {
  Bytes shifted(1 + bytes.size());
  std::ranges::copy(bytes, shifted.begin() + 1);
  std::vector<float> values(bytes.size() / dtype_info(type).block_bytes * dtype_info(type).block_values);
  decode(type, std::span(shifted).subspan(1), values);
  return values;
}

// Equal values, with any NaN equal to any other.
inline testing::AssertionResult same_values(std::span<const float> found, std::span<const float> expected) {
  if (found.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] != expected[i] && !(std::isnan(found[i]) && std::isnan(expected[i]))) {
      return testing::AssertionFailure() << "value " << i << " is " << found[i] << ", not " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace weigh
