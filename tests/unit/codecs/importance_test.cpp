#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "codecs/codec.h"

namespace weigh {
namespace {

double weighted_error(DType type, const std::vector<float>& values, const std::vector<float>& importance,
                      bool tell_encoder) {
  std::vector<std::byte> bytes(stored_bytes(type, values.size()));
  EXPECT_TRUE(encode(type, values, bytes, std::span(importance).first(tell_encoder ? values.size() : 0)));
  std::vector<float> decoded(values.size());
  decode(type, bytes, decoded);
  double error = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    error += importance[i] * std::pow(values[i] - decoded[i], 2);
  return error;
}

TEST(Importance, LowersTheErrorWhereItMatters) {
  std::mt19937 random(1);
  std::student_t_distribution<float> draw(5);
  std::vector<float> values(256 * 33);
  std::vector<float> importance(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = draw(random);
    importance[i] = i % 16 == 3 ? 100.0F : static_cast<float>(i % 2);
  }
  for (const DType type : {DType::kQ4_K, DType::kQ6_K, DType::kQ5_0, DType::kQ8_0}) {
    EXPECT_LT(weighted_error(type, values, importance, true),
              0.8 * weighted_error(type, values, importance, false))
        << dtype_name(type);
  }
}

}  // namespace
}  // namespace weigh
