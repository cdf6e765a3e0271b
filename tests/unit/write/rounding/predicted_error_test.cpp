#include "write/rounding/predicted_error.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

namespace weigh {
namespace {

// As in the down projection of SmolLM2-1.7B's layer 7, which then seemed to lose little in Q2_K.
TEST(PredictedError, OneHugeInputDoesNotHideTheOthers) {
  std::vector<float> columns(8192, 1);
  columns[5] = 1.8e6F;
  columns[6] = 30;
  const std::vector<float> capped = without_outliers(columns);
  EXPECT_LT(capped[5], 0.02 * std::accumulate(capped.begin(), capped.end(), 0.0));
  EXPECT_GT(capped[5], capped[6]);
  EXPECT_EQ(capped[6], 30);
}

TEST(PredictedError, InputsThatAreMostlyUnusedAreKept) {
  const std::vector<float> columns = {0, 0, 0, 7};
  EXPECT_EQ(without_outliers(columns), columns);
}

}  // namespace
}  // namespace weigh
