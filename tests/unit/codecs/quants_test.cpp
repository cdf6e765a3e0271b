#include <cfloat>
#include <map>
#include <string>

#include "ggml_peer.h"
#include "harness.h"
#include "plain_decoder.h"
#include "samples.h"

namespace weigh {
namespace {

constexpr std::size_t kCount = std::size_t{33} * 256;  // not a whole number of tiles

using Samples = std::map<std::string, std::vector<float>>;

// Heavy-tailed values, each replaced by change(value, index).
template <class Change>
std::vector<float> changed(const Change& change) {
  std::vector<float> values = heavy_tailed(kCount);
  for (std::size_t i = 0; i < kCount; ++i) values[i] = change(values[i], static_cast<int>(i));
  return values;
}

const Samples& weight_like() {
  static const Samples samples = {
      {"heavy tails", heavy_tailed(kCount)},
      {"small", heavy_tailed(kCount, 1e-4f)},
      {"large", heavy_tailed(kCount, 1e3f)},
      {"outliers", changed([](float x, int i) { return i % 97 == 0 ? 30 * x : x; })},
      {"uneven sub-blocks", changed([](float x, int i) { return std::ldexp(x, i / 32 % 5); })},
      {"half zeros", changed([](float x, int i) { return i % 2 == 0 ? 0 : x; })},
      {"positive", changed([](float x, int) { return 1 + 10 * x; })},
      {"negative", changed([](float x, int) { return -std::abs(x); })},
  };
  return samples;
}

const Samples& awkward() {
  static const Samples samples = {
      {"zeros", changed([](float x, int) { return std::copysign(0.0f, x); })},
      {"zero sub-blocks",
       changed([](float x, int i) { return i / 32 % 3 == 0 ? x : std::copysign(0.0f, x); })},
      {"lone values", changed([](float x, int i) { return i % 101 == 0 ? x : 0; })},
      {"constants", changed([](float, int i) { return 0.37f * static_cast<float>((i >> 8) - 16); })},
      {"nearly constant",
       changed([](float x, int i) { return (i / 256 % 2 == 0 ? 3.0f : -3.0f) + 1e-4f * x; })},
      {"ties", changed([](float, int i) {
         return 0.5f * static_cast<float>(i * 7 % (3 + 8 * (i >> 8)) - 4 * (i >> 8));
       })},
      {"opposite extremes", changed([](float x, int) { return std::copysign(1.0f, x); })},
      {"denormals", heavy_tailed(kCount, 1e-41f)},
      {"tiny scales", changed([](float x, int i) { return std::ldexp(x, -(i / 256)); })},
      {"vanishing scales", changed([](float x, int i) { return std::ldexp(x, -4 * (i / 256)); })},
      {"wide range", changed([](float x, int i) { return std::ldexp(x, 16 - i * 13 % 140); })},
  };
  return samples;
}

// Every bit pattern is a block, though its scales may be NaN.
Bytes random_blocks(DType type) {
  std::mt19937 random(2);
  Bytes bytes(stored_bytes(type, kCount));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

class Quant : public testing::TestWithParam<DType> {};

INSTANTIATE_TEST_SUITE_P(Blocks, Quant,
                         testing::Values(DType::kQ8_0, DType::kQ5_0, DType::kQ4_K, DType::kQ6_K),
                         [](const auto& test) { return std::string(dtype_name(test.param)); });

TEST_P(Quant, EveryTargetWritesTheSameBytes) {
  for (const Samples* samples : {&weight_like(), &awkward()}) {
    for (const auto& sample : *samples) {
      const Bytes best = encoded(GetParam(), sample.second);
      on_every_target([&] { EXPECT_TRUE(encoded(GetParam(), sample.second) == best) << sample.first; });
    }
  }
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
TEST_P(Quant, EveryValueComesBackClose) {
  const std::map<DType, float> codes_per_side = {
      {DType::kQ8_0, 127}, {DType::kQ5_0, 15}, {DType::kQ4_K, 7.5f}, {DType::kQ6_K, 31}};
  const std::size_t block_values = dtype_info(GetParam()).block_values;
  for (const Samples* samples : {&weight_like(), &awkward()}) {
    for (const auto& [name, values] : *samples) {
      const std::vector<float> back = plainly_decoded(GetParam(), encoded(GetParam(), values));
      for (std::size_t first = 0; first < kCount; first += block_values) {
        float largest = 0;
        for (std::size_t i = first; i < first + block_values; ++i)
          largest = std::max(largest, std::abs(values[i]));
        const float bound = largest == 0 ? 0 : 1.5f * largest / codes_per_side.at(GetParam()) + 0x1p-24f;
        for (std::size_t i = first; i < first + block_values; ++i) {
          ASSERT_NEAR(back[i], values[i], bound) << name << ", value " << i;
        }
      }
    }
  }
}

TEST_P(Quant, RefusesWhatItCannotHold) {
  const std::map<DType, float> too_large = {
      {DType::kQ8_0, 9e6f}, {DType::kQ5_0, 1.2e6f}, {DType::kQ4_K, 7e7f}, {DType::kQ6_K, 3e8f}};
  const float limit = too_large.at(GetParam());
  on_every_target([&] {
    for (std::size_t i = 0; i < 768; i += 59) {
      std::vector<float> values = heavy_tailed(768);
      values[i] = limit / 2;
      EXPECT_TRUE(accepts(GetParam(), values));
      for (const float bad : {NAN, -NAN, INFINITY, -INFINITY, FLT_MAX, 1e18f, -1e11f, limit, -limit}) {
        values[i] = bad;
        EXPECT_FALSE(accepts(GetParam(), values)) << bad << " at " << i;
      }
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

TEST_P(Quant, HasLessErrorThanGgml) {
  if (!have_ggml()) GTEST_SKIP() << kNoPeers;
  for (const auto& [name, values] : weight_like()) {
    Bytes their_bytes(stored_bytes(GetParam(), kCount));
    ggml_encode(GetParam(), values, their_bytes);
    std::vector<float> ours(kCount), theirs(kCount);
    ggml_decode(GetParam(), encoded(GetParam(), values), ours);
    ggml_decode(GetParam(), their_bytes, theirs);
    EXPECT_LT(squared_error(values, ours) / squared_error(values, theirs), 1) << name;
  }
}

}  // namespace
}  // namespace weigh
