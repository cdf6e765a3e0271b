#include "run/search/knapsack.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <queue>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace weigh {
namespace {

std::size_t smallest(const Options& options) {
  return std::ranges::min_element(options, {},
                                  [](const Option& option) {
                                    return std::tuple(!std::isfinite(option.loss), option.bytes, option.loss);
                                  }) -
         options.begin();
}

struct Step {
  double gain_per_byte;
  std::size_t item;
  std::size_t option;

  auto operator<=>(const Step&) const = default;
};

struct Selection {
  std::span<const Options> items;
  std::vector<std::size_t> options;
  std::uint64_t free_bytes;

  const Option& taken(std::size_t item) const { return items[item][options[item]]; }
  double loss() const {
    double sum = 0;
    for (std::size_t item = 0; item < items.size(); ++item) sum += taken(item).loss;
    return sum;
  }
  bool allows(std::size_t item, std::size_t option) const {
    return items[item][option].bytes <= taken(item).bytes + free_bytes;
  }
  void take(std::size_t item, std::size_t option) {
    free_bytes = free_bytes + taken(item).bytes - items[item][option].bytes;
    options[item] = option;
  }

  std::optional<Step> best_step(std::size_t item) const {
    std::optional<Step> best;
    for (std::size_t i = 0; i < items[item].size(); ++i) {
      const Option& option = items[item][i];
      if (option.bytes <= taken(item).bytes || !(option.loss <= taken(item).loss) || !allows(item, i))
        continue;
      const Step step{
          (taken(item).loss - option.loss) / static_cast<double>(option.bytes - taken(item).bytes), item, i};
      if (!best || step.gain_per_byte > best->gain_per_byte) best = step;
    }
    return best;
  }

  // Takes the best buy that still fits, until none does.
  void fill(std::optional<std::size_t> pinned = std::nullopt) {
    std::priority_queue<Step> steps;
    const auto offer = [&](std::size_t item) {
      if (const std::optional<Step> step = best_step(item); step && item != pinned) steps.push(*step);
    };
    for (std::size_t item = 0; item < items.size(); ++item) offer(item);
    while (!steps.empty()) {
      const Step step = steps.top();
      steps.pop();
      if (allows(step.item, step.option)) take(step.item, step.option);
      offer(step.item);
    }
  }
};

}  // namespace

std::uint64_t least_bytes(std::span<const Options> items) {
  std::uint64_t sum = 0;
  for (const Options& options : items) sum += options[smallest(options)].bytes;
  return sum;
}

std::optional<std::vector<std::size_t>> choose_options(std::span<const Options> items, std::uint64_t budget) {
  if (least_bytes(items) > budget) return std::nullopt;
  Selection start{items, {}, budget - least_bytes(items)};
  for (const Options& options : items) start.options.push_back(smallest(options));
  Selection best = start;
  best.fill();
  // Greed is near the optimum only when steps are small. So each option of a large item is tried as given.
  const auto rank = [&](const Selection& choice) {
    // Landing within 1% of the budget is worth less loss than the predictions can resolve.
    return choice.loss() * (choice.free_bytes > budget / 100 ? 1.03 : 1);
  };
  for (std::size_t item = 0; item < items.size(); ++item) {
    for (std::size_t option = 0; option < items[item].size() && best.taken(item).bytes > budget / 50;
         ++option) {
      if (!start.allows(item, option) || !std::isfinite(items[item][option].loss)) continue;
      Selection rival = start;
      rival.take(item, option);
      rival.fill(item);
      if (rank(rival) < rank(best)) best = std::move(rival);
    }
  }
  return best.options;
}

}  // namespace weigh
