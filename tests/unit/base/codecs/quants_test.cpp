#include <cfloat>
#include <map>
#include <string>

#include "cases.h"
#include "ggml_peer.h"
#include "harness.h"
#include "plain_decoder.h"
#include "samples.h"

namespace weigh {
namespace {

struct Limits {
  float steps;      // how many of its widest steps a grid has between zero and its end
  float too_large;  // a magnitude that it cannot hold, though it holds a quarter of it
};

Limits limits_of(DType type) {
  static const std::map<DType, Limits> limits = {
      {DType::kQ2_K, {1.5f, 3.6e6f}}, {DType::kQ3_K, {3, 1e7f}},    {DType::kQ4_K, {7.5f, 7e7f}},
      {DType::kQ5_K, {15, 1.4e8f}},   {DType::kQ6_K, {31, 3e8f}},   {DType::kIQ4_XS, {5, 3e8f}},
      {DType::kIQ4_NL, {5, 1e7f}},    {DType::kQ4_0, {7, 6e5f}},    {DType::kQ4_1, {7.5f, 1.1e6f}},
      {DType::kQ5_0, {15, 1.2e6f}},   {DType::kQ5_1, {15, 2.2e6f}}, {DType::kQ8_0, {127, 9e6f}},
      {DType::kMXFP4, {2, INFINITY}}};
  return limits.at(type);
}

class Quant : public testing::TestWithParam<DType> {};

INSTANTIATE_TEST_SUITE_P(Blocks, Quant, testing::ValuesIn(kBlockTypes),
                         [](const auto& test) { return std::string(dtype_name(test.param)); });

// scripts/test-arm compares the recorded hashes between machines.
TEST_P(Quant, EveryTargetWritesTheSameBytes) {
  std::string written;
  for_every_sample([&](const auto& values, const auto& importance) {
    const Bytes best = encoded(GetParam(), values, importance);
    on_every_target([&] { EXPECT_TRUE(encoded(GetParam(), values, importance) == best); });
    written.append(reinterpret_cast<const char*>(best.data()), best.size());
  });
  RecordProperty("best_target", std::string(simd_target_name()));
  RecordProperty("bytes_" + std::string(dtype_name(GetParam())),
                 std::to_string(std::hash<std::string>()(written)));
}

TEST_P(Quant, EveryTargetDecodesLikeThePlainDecoder) {
  const Bytes bytes = random_blocks(GetParam());
  const std::vector<float> expected = plainly_decoded(GetParam(), bytes);
  on_every_target([&] { EXPECT_TRUE(same_values(decoded(GetParam(), bytes), expected)); });
}

TEST_P(Quant, ABlockDoesNotDependOnItsNeighbours) {
  const std::span<const float> values = weight_like().at("uneven sub-blocks");
  const std::size_t block_values = dtype_info(GetParam()).block_values;
  Bytes one_by_one;
  for (std::size_t first = 0; first < kCount; first += block_values) {
    const Bytes block = encoded(GetParam(), values.subspan(first, block_values));
    one_by_one.insert(one_by_one.end(), block.begin(), block.end());
  }
  EXPECT_TRUE(one_by_one == encoded(GetParam(), values));
}

// The bound is a step and a half of a grid over the block's largest magnitude, or over the smallest F16.
// Importances may give up a value that has none, but never turn it into one far larger than its block had.
TEST_P(Quant, EveryValueComesBackClose) {
  for_every_sample([](std::span<const float> values, const auto& importance) {
    const std::size_t size = dtype_info(GetParam()).block_values;
    const std::vector<float> back = decoded(GetParam(), encoded(GetParam(), values, importance));
    for (std::size_t first = 0; first < kCount; first += size) {
      float largest = 0;
      for (const float value : values.subspan(first, size)) largest = std::max(largest, std::abs(value));
      const float share = importance.empty() ? 1.5f / limits_of(GetParam()).steps : 1.5f;
      const float bound = largest == 0 ? 0 : share * largest + 0x1p-20f;
      for (std::size_t i = first; i < first + size; ++i) {
        if (!(std::abs(back[i] - values[i]) <= bound))
          FAIL() << "value " << i << ", " << values[i] << ", became " << back[i];
      }
    }
  });
}

TEST_P(Quant, RefusesWhatItCannotHold) {
  const float limit = limits_of(GetParam()).too_large;
  std::vector<float> refused = {NAN, -NAN, INFINITY, -INFINITY, limit, -limit};
  if (std::isfinite(limit)) refused.insert(refused.end(), {FLT_MAX, 1e18f, -1e11f});
  on_every_target([&] {
    for (std::size_t i = 0; i < 768; i += 59) {
      std::vector<float> values = heavy_tailed(768);
      values[i] = std::min(limit / 4, FLT_MAX);
      EXPECT_TRUE(accepts(GetParam(), values));
      for (const float bad : refused) {
        values[i] = bad;
        EXPECT_FALSE(accepts(GetParam(), values)) << bad << " at " << i;
      }
    }
  });
}

TEST_P(Quant, ImportanceLowersTheErrorWhereItMatters) {
  const std::vector<float>& values = weight_like().at("heavy tails");
  const std::vector<float>& importance = importances().at("mostly zero");
  const auto error = [&](std::span<const float> told) {
    return weighted_error(GetParam(), values, decoded(GetParam(), encoded(GetParam(), values, told)),
                          importance);
  };
  EXPECT_LT(error(importance), 0.9 * error({}));
}

TEST_P(Quant, TheScaleOfImportanceDoesNotMatter) {
  const std::vector<float>& values = weight_like().at("heavy tails");
  const auto scaled = [&](int exponent) {
    return encoded(GetParam(), values, changed([&](float, int i) {
                     return std::ldexp(static_cast<float>(1 + i * i % 7), exponent);
                   }));
  };
  for (const int exponent : {-149, -130, -60, 60, 125})
    EXPECT_TRUE(scaled(exponent) == scaled(0)) << exponent;
}

TEST(Mxfp4, KeepsValuesThatItAlreadyHolds) {
  Bytes bytes = random_blocks(DType::kMXFP4);
  for (std::size_t block = 0; block < kCount / 32; ++block) {
    bytes[17 * block] = static_cast<std::byte>(block % 253);  // every exponent whose values are all finite
    const auto mask = static_cast<std::byte>(0x88 + 0x11 * (7 - block % 7));
    for (std::size_t i = 1; i < 17; ++i) bytes[17 * block + i] &= mask;
  }
  const std::vector<float> values = plainly_decoded(DType::kMXFP4, bytes);
  on_every_target([&] {
    for (const auto& [name, importance] : importances()) {
      EXPECT_TRUE(same_values(decoded(DType::kMXFP4, encoded(DType::kMXFP4, values, importance)), values))
          << name;
    }
  });
}

TEST_P(Quant, DecodesLikeGgml) {
  if (!have_ggml()) GTEST_SKIP() << kNoPeers;
  const Bytes bytes = random_blocks(GetParam());
  std::vector<float> theirs(kCount);
  ggml_decode(GetParam(), bytes, theirs);
  EXPECT_TRUE(same_values(decoded(GetParam(), bytes), theirs));
}

// The candidates are chosen for values around zero. Far from it, Q3_K and Q4_K only draw level with ggml.
TEST_P(Quant, HasNoMoreErrorThanGgml) {
  if (!have_ggml()) GTEST_SKIP() << kNoPeers;
  for (const auto& [name, values] : weight_like()) {
    for (const char* kind : {"none", "uneven"}) {
      const std::vector<float>& importance = importances().at(kind);
      Bytes their_bytes(stored_bytes(GetParam(), kCount));
      ggml_encode(GetParam(), values, their_bytes, importance);
      std::vector<float> ours(kCount), theirs(kCount);
      ggml_decode(GetParam(), encoded(GetParam(), values, importance), ours);
      ggml_decode(GetParam(), their_bytes, theirs);
      EXPECT_LE(weighted_error(GetParam(), values, ours, importance) /
                    weighted_error(GetParam(), values, theirs, importance),
                name == "positive" ? 1.01 : 1)
          << name << ", importance: " << kind;
    }
  }
}

}  // namespace
}  // namespace weigh
