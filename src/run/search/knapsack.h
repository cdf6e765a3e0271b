// Picks one option for each item, for the least loss within a budget.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace weigh {

struct Option {
  std::uint64_t bytes = 0;
  double loss = 0;  // infinite for one that must not be taken
};

using Options = std::vector<Option>;

// The index of each item's option; empty if even the smallest are over the budget. Bytes that are left
// over are spent where they do no harm.
std::optional<std::vector<std::size_t>> choose_options(std::span<const Options> items, std::uint64_t budget);

std::uint64_t least_bytes(std::span<const Options> items);

}  // namespace weigh
