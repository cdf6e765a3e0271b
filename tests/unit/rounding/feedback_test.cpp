#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "codecs/codec.h"
#include "rounding/rounding.h"

namespace weigh {
namespace {

constexpr std::size_t kWidth = 256;

std::vector<float> noise(std::size_t count, std::mt19937& random) {
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

double output_error(const Encoding& encoding, Guide guide, std::span<const float> weights,
                    std::span<const float> inputs) {
  std::vector<float> rounded(weights.size());
  EXPECT_TRUE(round_rows(encoding, weights, kWidth, guide, rounded));
  double sum = 0;
  for (std::size_t row = 0; row < weights.size(); row += kWidth) {
    for (std::size_t token = 0; token < inputs.size(); token += kWidth) {
      double error = 0;
      for (std::size_t i = 0; i < kWidth; ++i)
        error += (weights[row + i] - rounded[row + i]) * inputs[token + i];
      sum += error * error;
    }
  }
  return sum;
}

Guide guide_from(std::span<const float> inputs) {
  Covariance covariance(kWidth);
  covariance.add(inputs);
  const auto factor = std::make_shared<const Factor>(covariance.factor(false));
  return Guide(factor->costs, factor);
}

TEST(Feedback, HalvesTheErrorOfEveryEncodingOnCorrelatedInputs) {
  std::mt19937 random(1);
  const std::vector<float> weights = noise(8 * kWidth, random);
  std::vector<float> inputs = noise(2100 * kWidth, random);
  for (std::size_t i = 1; i < inputs.size(); ++i) inputs[i] += 0.95F * inputs[i - 1];
  const Guide guide = guide_from(std::span(inputs).subspan(100 * kWidth));
  const auto unseen = std::span(inputs).first(100 * kWidth);
  std::vector<Encoding> encodings = {
      {DType::kF16, Method::kMlx, 3, 64},       {DType::kF16, Method::kFp8, 8, 0},
      {DType::kF16, Method::kFp8Block, 8, 128}, {DType::kF16, Method::kGptq, 4, 128},
      {DType::kF16, Method::kAwq, 4, 128},      {DType::kF16, Method::kNestedNf4, 4, 64}};
  for (const DTypeInfo& info : all_dtypes()) {
    if (can_encode(info.type) && is_block_quantized(info.type)) encodings.push_back({info.type});
  }
  for (const Encoding& encoding : encodings)
    EXPECT_LT(output_error(encoding, guide, weights, unseen),
              0.6 * output_error(encoding, Guide(), weights, unseen))
        << encoding_name(encoding);
}

TEST(Feedback, ASingularOrEmptyCovarianceDoesNoHarm) {
  std::mt19937 random(2);
  const std::vector<float> weights = noise(8 * kWidth, random);
  const std::vector<float> unseen = noise(100 * kWidth, random);
  const double plain = output_error({DType::kQ4_K}, Guide(), weights, unseen);
  for (const std::vector<float>& inputs :
       {std::vector<float>(), std::vector<float>(9 * kWidth, 0), std::vector<float>(9 * kWidth, 1e6F)})
    EXPECT_LT(output_error({DType::kQ4_K}, guide_from(inputs), weights, unseen), 1.1 * plain);
}

}  // namespace
}  // namespace weigh
