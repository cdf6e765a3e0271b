#include <cfloat>
#include <numeric>

#include "ggml_peer.h"
#include "harness.h"
#include "plain_decoder.h"
#include "samples.h"

namespace weigh {
namespace {

template <class Number>
Bytes bytes_of(const std::vector<Number>& numbers) {
  const auto bytes = std::as_bytes(std::span(numbers));
  return {bytes.begin(), bytes.end()};
}

Bytes every_code() {
  std::vector<std::uint16_t> codes(65536);
  std::iota(codes.begin(), codes.end(), 0);
  return bytes_of(codes);
}

class SixteenBits : public testing::TestWithParam<DType> {};

INSTANTIATE_TEST_SUITE_P(Floats, SixteenBits, testing::Values(DType::kF16, DType::kBF16),
                         [](const auto& test) { return std::string(dtype_name(test.param)); });

TEST_P(SixteenBits, DecodesEveryCode) {
  const Bytes codes = every_code();
  const std::vector<float> expected = plainly_decoded(GetParam(), codes);
  on_every_target([&] {
    const std::vector<float> values = decoded(GetParam(), codes);
    EXPECT_TRUE(same_values(values, expected));
    EXPECT_TRUE(std::signbit(values[0x8000]));
  });
}

TEST_P(SixteenBits, RoundsToNearestEvenBetweenEveryTwoCodes) {
  const std::vector<float> exact = plainly_decoded(GetParam(), every_code());
  std::vector<float> values;
  std::vector<std::uint16_t> expected;
  const auto add = [&](float value, int code) {
    values.push_back(value);
    expected.push_back(static_cast<std::uint16_t>(code));
  };
  for (int code = 0; code < 65535; ++code) {
    if (!std::isfinite(exact[code])) continue;
    add(exact[code], code);
    if (!std::isfinite(exact[code + 1])) continue;
    const float tie = std::midpoint(exact[code], exact[code + 1]);
    add(std::nextafter(tie, exact[code]), code);
    add(tie, code + code % 2);
    add(std::nextafter(tie, exact[code + 1]), code + 1);
  }
  add(FLT_TRUE_MIN, 0);
  const Bytes expected_bytes = bytes_of(expected);
  on_every_target([&] { EXPECT_TRUE(encoded(GetParam(), values) == expected_bytes); });
}

TEST_P(SixteenBits, TakesAnyLength) {
  const std::vector<float> values = heavy_tailed(40);
  const Bytes whole = encoded(GetParam(), values);
  on_every_target([&] {
    for (std::size_t count = 0; count < values.size(); ++count) {
      const Bytes part = encoded(GetParam(), std::span(values).first(count));
      EXPECT_TRUE(std::ranges::equal(part, std::span(whole).first(2 * count)));
      EXPECT_TRUE(same_values(decoded(GetParam(), part), plainly_decoded(GetParam(), part)));
    }
  });
}

TEST_P(SixteenBits, AgreesWithGgml) {
  if (!have_ggml()) GTEST_SKIP() << kNoPeers;
  std::vector<float> theirs(65536);
  ggml_decode(GetParam(), every_code(), theirs);
  EXPECT_TRUE(same_values(decoded(GetParam(), every_code()), theirs));

  const std::vector<float> values = heavy_tailed(8192);
  Bytes their_bytes(2 * values.size());
  ggml_encode(GetParam(), values, their_bytes);
  EXPECT_TRUE(encoded(GetParam(), values) == their_bytes);
}

TEST(Floats, RefuseExactlyWhatRoundsToInfinity) {
  const std::pair<DType, float> first_refused[] = {
      {DType::kF16, 65520.0f}, {DType::kBF16, 0x1.FFp127f}, {DType::kF32, INFINITY}};
  on_every_target([&] {
    for (const auto& [type, limit] : first_refused) {
      for (std::size_t i = 0; i < 35; ++i) {
        std::vector<float> values(35, std::nextafter(limit, 0.0f));
        EXPECT_TRUE(accepts(type, values));
        for (const float bad : {limit, -limit, INFINITY, NAN, -NAN}) {
          values[i] = bad;
          EXPECT_FALSE(accepts(type, values)) << dtype_name(type) << ": " << bad << " at " << i;
        }
      }
    }
  });
}

TEST(Floats, F32IsCopied) {
  const std::vector<float> values = {1.5f, -0.0f, FLT_TRUE_MIN, -FLT_MAX, 0.1f};
  EXPECT_EQ(encoded(DType::kF32, values), bytes_of(values));
  EXPECT_EQ(bytes_of(decoded(DType::kF32, bytes_of(values))), bytes_of(values));
}

// The expected values are those of the OCP specification of 8-bit floats.
TEST(Floats, EightBitsDecodeAsSpecified) {
  const Bytes e4m3 = bytes_of<std::uint8_t>({0x00, 0x01, 0x07, 0x08, 0x38, 0xBC, 0x78, 0x7E, 0x7F, 0xFF});
  EXPECT_TRUE(same_values(decoded(DType::kF8_E4M3, e4m3), std::vector<float>{0, 0x1p-9f, 0.875f / 64, 0x1p-6f,
                                                                             1, -1.5f, 256, 448, NAN, NAN}));
  const Bytes e5m2 = bytes_of<std::uint8_t>({0x00, 0x01, 0x03, 0x04, 0x3C, 0xBE, 0x7B, 0x7C, 0xFC, 0x7D});
  EXPECT_TRUE(same_values(
      decoded(DType::kF8_E5M2, e5m2),
      std::vector<float>{0, 0x1p-16f, 0x1.8p-15f, 0x1p-14f, 1, -1.5f, 57344, INFINITY, -INFINITY, NAN}));
}

TEST(Floats, F64IsOnlyDecoded) {
  const std::vector<double> values = {0.1, -2, 1e-300, -1e300};
  EXPECT_EQ(decoded(DType::kF64, bytes_of(values)), (std::vector<float>{0.1f, -2, 0, -INFINITY}));
  EXPECT_TRUE(can_decode(DType::kF64));
  EXPECT_FALSE(can_encode(DType::kF64));
  EXPECT_FALSE(can_decode(DType::kUnknown));
}

}  // namespace
}  // namespace weigh
