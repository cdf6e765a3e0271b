// Finds the lightest of some sizes that passes, in few trials, given that larger ones do better.
#pragma once

#include <optional>
#include <span>

namespace weigh {

struct Trial {
  std::size_t rung = 0;
  bool passes = false;
  double strain = 0;  // the divergence as a share of its limit; zero when not known
};

// `bits` are each rung's bits per weight, ascending. Empty when the search is over: the lightest rung that
// passed has a failure right below it or is the first, or the last rung failed.
std::optional<std::size_t> next_rung(std::span<const double> bits, std::span<const Trial> trials);

}  // namespace weigh
