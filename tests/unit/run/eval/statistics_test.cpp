#include "run/eval/statistics.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "run/runner/sketch.h"

namespace weigh {
namespace {

double plain_divergence(const std::vector<float>& a, const std::vector<float>& b) {
  double sum_a = 0;
  double sum_b = 0;
  double gap = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    sum_a += std::exp(double{a[i]});
    sum_b += std::exp(double{b[i]});
    gap += std::exp(double{a[i]}) * (a[i] - b[i]);
  }
  return gap / sum_a + std::log(sum_b / sum_a);
}

TEST(Sketch, EstimatesTheDivergenceOfALongTail) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (const float noise : {0.0F, 0.03F, 1.0F}) {
    double expected = 0;
    double sampled = 0;
    double exact = 0;
    for (int token = 0; token < 40; ++token) {
      std::vector<float> baseline(20'003);
      for (float& logit : baseline) logit = 2 * normal(random);
      std::vector<float> candidate = baseline;
      for (float& logit : candidate) logit += noise * normal(random);
      const Sketch sketch = make_sketch(baseline, 0, /*is_exact=*/false, token).value();
      EXPECT_LE(sketch.ids.size(), kMostSketchEntries);
      expected += plain_divergence(baseline, candidate);
      sampled += score_token(sketch, candidate, 0).value().divergence;
      exact += score_token(make_sketch(baseline, 0, /*is_exact=*/true, 0).value(), candidate, 0)
                   .value()
                   .divergence;
    }
    EXPECT_NEAR(sampled, expected, 0.03 * expected);
    EXPECT_NEAR(exact, expected, 0.001 * expected);
  }
}

TEST(Sketch, RefusesNaNWhereverItIs) {
  for (const std::size_t place : {0, 17, 34}) {
    std::vector<float> logits(35);
    logits[place] = NAN;
    EXPECT_FALSE(make_sketch(logits, 1, false, 0));
  }
}

TEST(Statistics, IntervalsCoverTheTruthThoughAWindowsTokensAgree) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  int covered = 0;
  for (int round = 0; round < 1000; ++round) {
    std::vector<SliceScores> slices(3);
    for (SliceScores& slice : slices) {
      for (int window = 0; window < 4; ++window)
        slice.add_window(std::vector<TokenScore>(20, {10 + normal(random)}), /*is_only=*/false);
    }
    const Estimate estimate = quality_of(slices).divergence;
    covered += estimate.low < 10 && estimate.high > 10 ? 1 : 0;
  }
  EXPECT_NEAR(covered, 955, 20);
}

TEST(Statistics, ThePercentileIsWithinAHundredth) {
  std::vector<TokenScore> scores(1000);
  for (std::size_t i = 0; i < scores.size(); ++i) scores[i].divergence = static_cast<float>(i + 1);
  SliceScores slice;
  slice.add_window(scores, /*is_only=*/true);
  EXPECT_NEAR(quality_of({&slice, 1}).divergence_p99, 990, 9.9);
}

}  // namespace
}  // namespace weigh
