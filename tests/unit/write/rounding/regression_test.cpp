#include "write/rounding/regression.h"

#include <gtest/gtest.h>

#include <memory>
#include <random>
#include <vector>

namespace weigh {
namespace {

constexpr std::size_t kTokens = 700;
constexpr std::size_t kOutputs = 37;

// Widths that end within a tile, at one, and beyond a strip.
class RegressionOfWidth : public testing::TestWithParam<std::size_t> {};

TEST_P(RegressionOfWidth, SolvesTheNormalEquationsOfItsFactor) {
  const std::size_t width = GetParam();
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> inputs(kTokens * width);
  std::vector<float> misses(kTokens * kOutputs);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = normal(random) * static_cast<float>(1 + i % width % 5) + (i > 0 ? inputs[i - 1] / 2 : 0);
  for (float& miss : misses) miss = normal(random);
  Covariance covariance(width);
  covariance.add(inputs);
  const auto factor = std::make_shared<const Factor>(covariance.factor(/*is_looked_up=*/false));

  Regression regression(factor, kOutputs);
  regression.add(std::span(inputs).first(9 * width), std::span(misses).first(9 * kOutputs));
  regression.add(std::span(inputs).subspan(9 * width), std::span(misses).subspan(9 * kOutputs));
  const std::vector<float> change = std::move(regression).solve();

  const auto entry = [&](std::size_t i, std::size_t j) -> double {
    const std::size_t panel = j / kPanelColumns;
    return i == j ? 1
                  : factor->panels[Factor::panel_start(width, panel) +
                                   (i - panel * kPanelColumns) * kPanelColumns + j % kPanelColumns];
  };
  for (const std::size_t output : {std::size_t{0}, kOutputs - 1}) {
    std::vector<double> half(width);
    for (std::size_t j = 0; j < width; ++j) {
      for (std::size_t i = j; i < width; ++i)
        half[j] += entry(i, j) * change[output * width + factor->order[i]];
      half[j] *= factor->costs[factor->order[j]];
    }
    for (std::size_t i = 0; i < width; ++i) {
      double left = 0;
      double right = 0;
      for (std::size_t j = 0; j <= i; ++j) left += entry(i, j) * half[j];
      for (std::size_t token = 0; token < kTokens; ++token)
        right += double{inputs[token * width + factor->order[i]]} * misses[token * kOutputs + output];
      ASSERT_NEAR(left, right, 0.01) << output << ", " << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Widths, RegressionOfWidth, testing::Values(5, 64, 570));

}  // namespace
}  // namespace weigh
