#include "run/search/contest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "run/search/allocation.h"
#include "run/search/knapsack.h"

namespace weigh {
namespace {

using Picks = std::vector<std::size_t>;

// Empty if the mix has an encoding that the search does not offer.
std::optional<Picks> picks_of(std::span<const Encoding> mix, std::span<const EncodingChoices> choices) {
  Picks picks;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    const std::vector<Encoding>& allowed = choices[i].encodings;
    const auto found = allowed.size() == 1 ? allowed.begin() : std::ranges::find(allowed, mix[i]);
    if (found == allowed.end()) return std::nullopt;
    picks.push_back(found - allowed.begin());
  }
  return picks;
}

Option sum_of(std::span<const Options> items, const Picks& picks) {
  Option sum;
  for (std::size_t i = 0; i < items.size(); ++i)
    sum = {sum.bytes + items[i][picks[i]].bytes, sum.loss + items[i][picks[i]].loss};
  return sum;
}

// A size that was copied from a standard file falls a little short of it, by what headers may take. Such a
// mix is trimmed instead.
std::optional<Picks> improve_on_standard(std::vector<Options> items, std::span<const EncodingChoices> choices,
                                         std::span<const std::vector<Encoding>> mixes, std::uint64_t budget) {
  std::optional<Picks> best;
  Option best_sum{0, INFINITY};
  for (const std::vector<Encoding>& mix : mixes) {
    const std::optional<Picks> picks = picks_of(mix, choices);
    if (!picks) continue;
    if (const Option sum = sum_of(items, *picks);
        sum.bytes <= budget + budget / 200 && sum.loss < best_sum.loss) {
      best = picks;
      best_sum = sum;
    }
  }
  if (!best) return std::nullopt;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const Option standard = items[i][(*best)[i]];
    for (Option& option : items[i]) {
      if (best_sum.bytes <= budget ? option.loss > standard.loss : option.bytes > standard.bytes)
        option.loss = INFINITY;
    }
  }
  return choose_options(items, budget);
}

}  // namespace

std::vector<std::vector<Encoding>> standard_mixes(const SizingProblem& problem, const Recipe& recipe,
                                                  const MixOptions& options) {
  std::vector<std::vector<Encoding>> mixes;
  if (!recipe.target.is_folder()) {
    for (const Target& target : all_targets()) {
      if (!target.is_ternary()) mixes.push_back(make_recipe(recipe.layout, target, options).encodings);
    }
    return mixes;
  }
  for (const EncodingChoices& allowed : problem.choices)
    mixes.resize(std::max(mixes.size(), allowed.encodings.size()));
  for (std::size_t width = 0; width < mixes.size(); ++width) {
    for (const EncodingChoices& allowed : problem.choices)
      mixes[width].push_back(allowed.encodings[std::min(width, allowed.encodings.size() - 1)]);
  }
  return mixes;
}

std::vector<Encoding> choose_encodings(const SizingProblem& problem, const Importance& importance,
                                       const Tuning& tuning, std::span<const std::vector<Encoding>> mixes,
                                       std::uint64_t budget, const Monitor& monitor) {
  const std::vector<Options> items = price_choices(problem.model, problem.layout, importance,
                                                   tuning.sensitivities(), problem.choices, monitor);
  std::vector<Encoding> free = cheapest_encodings(items, problem.choices, budget);
  const std::optional<Picks> picks = tuning.calibration() == nullptr
                                         ? std::nullopt
                                         : improve_on_standard(items, problem.choices, mixes, budget);
  if (!picks) return free;
  std::vector<Encoding> cautious = encodings_of(*picks, problem.choices);
  if (cautious == free) return free;
  const std::vector<double> divergences =
      tuning.divergences(std::array{named(problem.layout, free), named(problem.layout, cautious)});
  return divergences[0] < divergences[1] ? free : cautious;
}

}  // namespace weigh
