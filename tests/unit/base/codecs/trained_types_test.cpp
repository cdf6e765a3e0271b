#include "cases.h"
#include "ggml_peer.h"

namespace weigh {
namespace {

// Each block has a scale of its own, and the first is all zero.
std::vector<float> ternary_values() {
  return changed([](float x, int i) {
    return (std::abs(x) < 0.01f ? 0 : std::copysign(0.125f, x)) * static_cast<float>(i >> 8);
  });
}

TEST(Ternary, KeepsTernaryValuesAndRefusesOthers) {
  for (const DType type : {DType::kTQ1_0, DType::kTQ2_0}) {
    std::vector<float> values = ternary_values();
    EXPECT_TRUE(same_values(decoded(type, encoded(type, values)), values));
    for (const float bad : {0.1f, 9.0f, NAN, INFINITY}) {
      values[700] = bad;
      EXPECT_FALSE(accepts(type, values)) << bad;
    }
  }
}

TEST(Ternary, WritesGgmlsBytes) {
  if (!have_ggml()) GTEST_SKIP() << kNoPeers;
  for (const DType type : {DType::kTQ1_0, DType::kTQ2_0}) {
    Bytes theirs(stored_bytes(type, kCount));
    ggml_encode(type, ternary_values(), theirs);
    EXPECT_TRUE(encoded(type, ternary_values()) == theirs) << dtype_name(type);
  }
}

TEST(TrainedTypes, DecodeLikeGgml) {
  if (!have_ggml()) GTEST_SKIP() << kNoPeers;
  for (const DType type : {DType::kTQ1_0, DType::kTQ2_0, DType::kQ1_0, DType::kQ2_0, DType::kNVFP4}) {
    std::vector<float> theirs(kCount);
    ggml_decode(type, random_blocks(type), theirs);
    EXPECT_TRUE(same_values(decoded(type, random_blocks(type)), theirs)) << dtype_name(type);
  }
}

TEST(TrainedTypes, Q2_0HasItsCodesInOrder) {
  Bytes block(18, std::byte{0b01'01'01'01});
  block[0] = std::byte{0x00};
  block[1] = std::byte{0x38};  // a half
  block[3] = std::byte{0b11'10'01'00};
  std::vector<float> expected(64);
  expected[4] = -0.5f;
  expected[6] = 0.5f;
  expected[7] = 1;
  EXPECT_TRUE(same_values(decoded(DType::kQ2_0, block), expected));
}

}  // namespace
}  // namespace weigh
