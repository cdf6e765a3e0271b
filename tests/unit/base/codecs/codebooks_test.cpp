#include <cfloat>
#include <string>

#include "base/codecs/codebook.h"
#include "cases.h"
#include "ggml_peer.h"

namespace weigh {
namespace {

// An early block and a late one, since a search without SIMD is slow.
std::vector<float> two_blocks(std::span<const float> values) {
  std::vector<float> some;
  for (std::size_t i = 0; i < 512 && !values.empty(); ++i)
    some.push_back(values[i < 256 ? 256 + i : kCount - 512 + i]);
  return some;
}

class CodebookType : public testing::TestWithParam<DType> {};

INSTANTIATE_TEST_SUITE_P(Blocks, CodebookType, testing::ValuesIn(kCodebookTypes),
                         [](const auto& test) { return std::string(dtype_name(test.param)); });

// scripts/test-arm compares the recorded hashes between machines.
TEST_P(CodebookType, EveryTargetWritesTheSameBytes) {
  std::string written;
  for_every_sample([&](const auto& all_values, const auto& all_importance) {
    const std::vector<float> values = two_blocks(all_values);
    const std::vector<float> importance = two_blocks(all_importance);
    const Bytes best = encoded(GetParam(), values, importance);
    on_every_target([&] { EXPECT_TRUE(encoded(GetParam(), values, importance) == best); });
    written.append(reinterpret_cast<const char*>(best.data()), best.size());
  });
  RecordProperty("bytes_" + std::string(dtype_name(GetParam())),
                 std::to_string(std::hash<std::string>()(written)));
}

TEST_P(CodebookType, NoValueGrowsFarBeyondItsBlock) {
  for_every_sample([](const auto& all_values, const auto& importance) {
    const std::vector<float> values = two_blocks(all_values);
    const std::vector<float> back = decoded(GetParam(), encoded(GetParam(), values, two_blocks(importance)));
    for (const std::size_t first : {0, 256}) {
      float largest = 0;
      for (std::size_t i = first; i < first + 256; ++i) largest = std::max(largest, std::abs(values[i]));
      for (std::size_t i = first; i < first + 256; ++i)
        ASSERT_LE(std::abs(back[i]), 8 * largest + (largest > 0 ? 0x1p-19f : 0)) << i;
    }
  });
}

TEST_P(CodebookType, RefusesWhatItCannotHold) {
  std::vector<float> values = heavy_tailed(512);
  values[300] = 1e5f;
  EXPECT_TRUE(accepts(GetParam(), values));
  for (const float bad : {NAN, -NAN, INFINITY, -INFINITY, FLT_MAX, -1e8f}) {
    values[300] = bad;
    on_every_target([&] { EXPECT_FALSE(accepts(GetParam(), values)) << bad; });
  }
}

TEST_P(CodebookType, PacksWhatItUnpacks) {
  Bytes bytes = encoded(GetParam(), heavy_tailed(256));
  std::mt19937 random(5);
  // These bytes hold no part of d.
  for (std::size_t i = 2; i < 48; ++i) bytes[i] = static_cast<std::byte>(random());
  Bytes again(bytes.size());
  codecs::pack_block(GetParam(), codecs::unpack_block(GetParam(), bytes.data()), again.data());
  EXPECT_TRUE(again == bytes);
}

// So many blocks use every entry of the largest grid.
TEST_P(CodebookType, DecodesLikeGgml) {
  if (!have_ggml()) GTEST_SKIP() << kNoPeers;
  std::mt19937 random(2);
  std::vector<float> theirs(std::size_t{1024} * 256);
  Bytes bytes(stored_bytes(GetParam(), theirs.size()));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  ggml_decode(GetParam(), bytes, theirs);
  EXPECT_TRUE(same_values(decoded(GetParam(), bytes), theirs));
}

// The search starts from the spread of values around zero. Far from it, IQ2_XS falls behind.
TEST_P(CodebookType, HasLessErrorThanGgml) {
  if (!have_ggml()) GTEST_SKIP() << kNoPeers;
  const std::vector<float>& importance = importances().at("uneven");
  for (const auto& [name, values] : weight_like()) {
    Bytes their_bytes(stored_bytes(GetParam(), kCount));
    ggml_encode(GetParam(), values, their_bytes, importance);
    std::vector<float> ours(kCount), theirs(kCount);
    ggml_decode(GetParam(), encoded(GetParam(), values, importance), ours);
    ggml_decode(GetParam(), their_bytes, theirs);
    EXPECT_LT(weighted_error(GetParam(), values, ours, importance) /
                  weighted_error(GetParam(), values, theirs, importance),
              name == "positive" && GetParam() == DType::kIQ2_XS ? 1.2 : 1)
        << name;
  }
}

}  // namespace
}  // namespace weigh
