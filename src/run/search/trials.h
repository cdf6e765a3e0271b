// Finds the lightest of some sizes that passes, in few trials, given that larger ones do better.
#pragma once

#include <optional>
#include <span>

namespace weigh {

struct Trial {
  std::size_t size = 0;  // index into the sizes
  bool passes = false;
  double strain = 0;  // the divergence as a share of its limit; zero when not known
};

// `bits` are each size's bits per weight, ascending. Empty when the search is over: the lightest size that
// passed has a failure right below it or is the first, or the last size failed.
std::optional<std::size_t> next_trial(std::span<const double> bits, std::span<const Trial> trials);

}  // namespace weigh
