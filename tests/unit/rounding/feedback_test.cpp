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
    if (can_encode(info.type) && is_block_quantized(info.type) && !has_codebook(info.type) &&
        !is_ternary(info.type))
      encodings.push_back({info.type});
  }
  for (const Encoding& encoding : encodings)
    EXPECT_LT(output_error(encoding, guide, weights, unseen),
              0.6 * output_error(encoding, Guide(), weights, unseen))
        << encoding_name(encoding);
}

TEST(Feedback, HalvesTheErrorOfCodebooksOnInputsThatShareFewCauses) {
  constexpr std::size_t kCauses = 16;
  std::mt19937 random(1);
  const std::vector<float> weights = noise(8 * kWidth, random);
  const std::vector<float> effects = noise(kCauses * kWidth, random);
  std::vector<float> inputs = noise(1100 * kWidth, random);
  for (std::size_t token = 0; token < inputs.size(); token += kWidth) {
    const std::vector<float> causes = noise(kCauses, random);
    for (std::size_t i = 0; i < effects.size(); ++i)
      inputs[token + i % kWidth] += causes[i / kWidth] * effects[i];
  }
  const Guide guide = guide_from(std::span(inputs).subspan(100 * kWidth));
  const auto unseen = std::span(inputs).first(100 * kWidth);
  for (const DTypeInfo& info : all_dtypes()) {
    if (!has_codebook(info.type)) continue;
    EXPECT_LT(output_error({info.type}, guide, weights, unseen),
              0.5 * output_error({info.type}, Guide(), weights, unseen))
        << info.name;
  }
}

// An error's cost is the sum over positions j of D[j] (e M)[j]^2.
double cost_under(const Factor& factor, std::span<const float> error) {
  double sum = 0;
  for (std::size_t j = 0; j < error.size(); ++j) {
    const std::size_t panel = j / kPanelColumns;
    const float* column = &factor.panels[Factor::panel_start(error.size(), panel) + j % kPanelColumns];
    double mixed = error[factor.order[j]];
    for (std::size_t i = j + 1; i < error.size(); ++i)
      mixed += error[factor.order[i]] * column[(i - panel * kPanelColumns) * kPanelColumns];
    sum += factor.costs[factor.order[j]] * mixed * mixed;
  }
  return sum;
}

TEST(Feedback, AFactorByPanelsPricesErrorsAlike) {
  constexpr std::size_t kWide = 768;
  std::mt19937 random(3);
  std::vector<float> inputs = noise(300 * kWide, random);
  for (std::size_t i = 1; i < inputs.size(); ++i)
    inputs[i] = inputs[i] * static_cast<float>(1 + i % kWide % 7) + 0.9F * inputs[i - 1];
  Covariance covariance(kWide);
  covariance.add(inputs);
  const Factor factor = covariance.factor(false);
  for (std::size_t j = 0; j < kWide; ++j)
    ASSERT_EQ(factor.by_panels().order[j] % kPanelColumns, j % kPanelColumns);
  for (int trial = 0; trial < 3; ++trial) {
    const std::vector<float> error = noise(kWide, random);
    EXPECT_NEAR(cost_under(factor.by_panels(), error) / cost_under(factor, error), 1, 0.002);
  }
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
