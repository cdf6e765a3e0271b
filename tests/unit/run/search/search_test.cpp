#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "run/search/knapsack.h"
#include "run/search/trials.h"

namespace weigh {
namespace {

double least_loss_by_trying_all(std::span<const Options> items, std::uint64_t budget) {
  if (items.empty()) return 0;
  double least = INFINITY;
  for (const Option& option : items.front()) {
    if (option.bytes <= budget)
      least =
          std::min(least, option.loss + least_loss_by_trying_all(items.subspan(1), budget - option.bytes));
  }
  return least;
}

TEST(Knapsack, StaysWithinTheBudgetAndNearTheOptimum) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<Options> items(7);
    for (Options& options : items) {
      const std::uint64_t size = 10 + random() % 40;
      const double sensitivity = 1 + static_cast<double>(random() % 100);
      for (const std::uint64_t bits : {3, 4, 5, 6})
        options.push_back({size * bits, sensitivity * std::pow(4, -static_cast<double>(bits))});
    }
    const std::uint64_t budget = least_bytes(items) + random() % least_bytes(items);
    const std::vector<std::size_t> chosen = choose_options(items, budget).value();
    Option sum;
    for (std::size_t i = 0; i < items.size(); ++i)
      sum = {sum.bytes + items[i][chosen[i]].bytes, sum.loss + items[i][chosen[i]].loss};
    EXPECT_LE(sum.bytes, budget);
    EXPECT_LE(sum.loss, 1.1 * least_loss_by_trying_all(items, budget));
    EXPECT_FALSE(choose_options(items, least_bytes(items) - 1));
  }
}

TEST(Trials, FindsTheLightestThatPassesInFewTrials) {
  std::vector<double> bits(30);
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = 2.6 + 0.2 * static_cast<double>(i);
  for (const double slope : {0.0, 0.8, 1.4, 2.5}) {
    for (std::size_t answer = 0; answer <= bits.size(); ++answer) {
      std::vector<Trial> trials;
      std::size_t lightest = bits.size();
      while (const std::optional<std::size_t> size = next_trial(bits, trials)) {
        const double margin = 0.2 * (static_cast<double>(*size) - static_cast<double>(answer) + 0.5);
        trials.push_back({*size, margin > 0, slope == 0 ? 0 : std::exp(-slope * margin)});
        if (margin > 0) lightest = std::min(lightest, *size);
      }
      EXPECT_EQ(lightest, answer);
      EXPECT_LE(trials.size(), slope == 0 ? 6U : 4U);
    }
  }
}

}  // namespace
}  // namespace weigh
