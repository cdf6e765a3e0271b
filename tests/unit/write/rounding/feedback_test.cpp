#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "base/codecs/codec.h"
#include "base/codecs/leeway.h"
#include "write/rounding/fitting.h"
#include "write/rounding/rounding.h"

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
  Hessian hessian(kWidth);
  hessian.add(inputs);
  const auto factor = std::make_shared<const Factor>(hessian.factor(hessian.single_pass_damping()));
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

TEST(Feedback, AnExpertGainsByItsOwnTokensAndLosesLittleWithFew) {
  std::mt19937 random(8);
  const std::vector<float> weights = noise(32 * kWidth, random);
  // The inputs of all tokens follow their neighbours, and those of this expert's also follow others.
  const auto tokens = [&](std::size_t count, float own) {
    std::vector<float> inputs = noise(count * kWidth, random);
    for (std::size_t i = 7; i < inputs.size(); ++i) inputs[i] += own * inputs[i - 7];
    for (std::size_t i = 1; i < inputs.size(); ++i) inputs[i] += 0.7F * inputs[i - 1];
    return inputs;
  };
  Hessian all(kWidth);
  all.add(tokens(8000, 0));
  const std::vector<float> unseen = tokens(200, 0.8F);
  const auto error_with = [&](Factor factor) {
    return output_error({DType::kQ4_K}, guide_by(std::make_shared<Factor>(std::move(factor)), {}), weights,
                        unseen);
  };
  const double shared = error_with(all.factor(all.sequence_damping()));
  for (const auto& [count, bound] : {std::pair(0, 1.15), {3, 1.15}, {3000, 0.7}}) {
    Hessian own(kWidth);
    own.add(tokens(count, 0.8F));
    EXPECT_LT(error_with(std::move(own).factor_as_part_of(all)), bound * shared) << count;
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
  Hessian hessian(kWide);
  hessian.add(inputs);
  const Factor factor = hessian.factor(hessian.single_pass_damping());
  for (std::size_t j = 0; j < kWide; ++j)
    ASSERT_EQ(factor.by_panels().order[j] % kPanelColumns, j % kPanelColumns);
  for (int trial = 0; trial < 3; ++trial) {
    const std::vector<float> error = noise(kWide, random);
    EXPECT_NEAR(cost_under(factor.by_panels(), error) / cost_under(factor, error), 1, 0.002);
  }
}

std::vector<Encoding> descended_encodings() {
  std::vector<Encoding> encodings = {{DType::kBF16, Method::kMlx, 3, 64},
                                     {DType::kF16, Method::kMlx, 4, 32},
                                     {DType::kBF16, Method::kGptq, 4, 128},
                                     {DType::kF16, Method::kAwq, 4, 16},
                                     {DType::kF16, Method::kNf4, 4, 64}};
  for (const DTypeInfo& info : all_dtypes()) {
    if (has_leeway(info.type)) encodings.push_back({info.type});
  }
  return encodings;
}

// Of each row, by the factor's own arithmetic, which descent does not use.
std::vector<double> row_costs(const Encoding& encoding, Guide guide, const Factor& factor,
                              std::span<const float> weights) {
  std::vector<float> errors(weights.size());
  EXPECT_TRUE(round_rows(encoding, weights, kWidth, guide, errors));
  for (std::size_t i = 0; i < errors.size(); ++i) errors[i] -= weights[i];
  std::vector<double> costs;
  for (std::size_t row = 0; row < errors.size(); row += kWidth)
    costs.push_back(cost_under(factor, std::span(errors).subspan(row, kWidth)));
  return costs;
}

Guide hurried(Guide guide) {
  guide.effort = Guide::kHurried;
  return guide;
}

std::vector<float> mildly_correlated(std::mt19937& random) {
  std::vector<float> inputs = noise(1000 * kWidth, random);
  for (std::size_t i = 40; i < inputs.size(); ++i)
    inputs[i] = inputs[i] * static_cast<float>(2 + i % kWidth % 3) + 0.3F * (inputs[i - 1] + inputs[i - 40]);
  return inputs;
}

TEST(Descent, LowersTheCostOfEveryRow) {
  std::mt19937 random(4);
  const std::vector<float> weights = noise(37 * kWidth, random);
  const Guide guide = guide_from(mildly_correlated(random));
  for (const Encoding& encoding : descended_encodings()) {
    const std::vector<double> before = row_costs(encoding, hurried(guide), *guide.factor(), weights);
    const std::vector<double> after = row_costs(encoding, guide, *guide.factor(), weights);
    for (std::size_t row = 0; row < before.size(); ++row)
      ASSERT_LT(after[row], 1.0001 * before[row]) << encoding_name(encoding);
    EXPECT_LT(std::reduce(after.begin(), after.end()), 0.98 * std::reduce(before.begin(), before.end()))
        << encoding_name(encoding);
  }
}

TEST(Descent, GoesFurtherWhenThorough) {
  std::mt19937 random(7);
  const std::vector<float> weights = noise(32 * kWidth, random);
  const Guide usual = guide_from(mildly_correlated(random));
  Guide thorough = usual;
  thorough.effort = Guide::kThorough;
  for (const Encoding& encoding :
       {Encoding{DType::kBF16, Method::kMlx, 4, 64}, {DType::kQ4_K}, {DType::kIQ3_XXS}}) {
    const std::vector<double> before = row_costs(encoding, usual, *usual.factor(), weights);
    const std::vector<double> after = row_costs(encoding, thorough, *usual.factor(), weights);
    for (std::size_t row = 0; row < before.size(); ++row)
      ASSERT_LT(after[row], 1.0001 * before[row]) << encoding_name(encoding);
    EXPECT_LT(std::reduce(after.begin(), after.end()), 0.997 * std::reduce(before.begin(), before.end()))
        << encoding_name(encoding);
  }
}

TEST(Descent, FollowsScaledColumns) {
  std::mt19937 random(5);
  const std::vector<float> weights = noise(32 * kWidth, random);
  std::vector<float> inputs = mildly_correlated(random);
  std::vector<float> scales(kWidth);
  for (std::size_t i = 0; i < kWidth; ++i) scales[i] = 0.5F + static_cast<float>(i % 5) / 2;
  const auto scaled =
      std::make_shared<const Factor>(guide_from(inputs).factor()->with_columns_scaled(scales));
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] /= scales[i % kWidth];
  const Guide measured = guide_from(inputs);
  const auto total = [&](const Guide& guide) {
    const auto costs = row_costs({DType::kF16, Method::kAwq, 4, 32}, guide, *measured.factor(), weights);
    return std::reduce(costs.begin(), costs.end());
  };
  EXPECT_NEAR(total(Guide(measured.factor()->costs, scaled)) / total(measured), 1, 0.03);
}

TEST(Descent, DoesNoHarmAtTheEndsOfAScalesRange) {
  std::mt19937 random(6);
  std::vector<float> weights = noise(7 * kWidth, random);
  const std::array<float, 7> sizes{0, 1e-30F, 1e-8F, 1e-6F, 1e-4F, 300, 8000};
  for (std::size_t i = 0; i < weights.size(); ++i)
    weights[i] = sizes[i / kWidth] * (i % kWidth < 32 ? 0 : i % kWidth < 64 ? 1 : weights[i]);
  const Guide guide = guide_from(mildly_correlated(random));
  for (const Encoding& encoding : descended_encodings()) {
    const std::vector<double> before = row_costs(encoding, hurried(guide), *guide.factor(), weights);
    const std::vector<double> after = row_costs(encoding, guide, *guide.factor(), weights);
    for (std::size_t row = 0; row < before.size(); ++row)
      EXPECT_LE(after[row], 1.001 * before[row] + 1e-30) << encoding_name(encoding) << ", row " << row;
  }
}

TEST(Descent, LeavesAGroupOfZerosAScaleToDivideBy) {
  std::mt19937 random(7);
  std::vector<float> weights = noise(64 * kWidth, random);
  for (std::size_t row = 0; row < weights.size(); row += kWidth)
    std::ranges::fill(std::span(weights).subspan(row, 64), 0);
  Guide guide = guide_from(mildly_correlated(random));
  for (const Method method : {Method::kInt, Method::kNf4}) {
    const Lattice lattice =
        fit_rows({DType::kBF16, method, 4, 64}, weights, kWidth, guide).value_or(Lattice{});
    EXPECT_EQ(lattice.scales.size(), weights.size() / 64);
    EXPECT_EQ(std::ranges::count(lattice.scales, 0.0F), 0);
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
