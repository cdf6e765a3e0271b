// Lists a model's weights in few rows, by folding those that differ only in the numbers in their names.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "read/model/model.h"

namespace weigh {

// first, first + step, ... last
struct NumberRun {
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  std::uint32_t step = 1;

  auto operator<=>(const NumberRun&) const = default;
};
using NumberRuns = std::vector<NumberRun>;

// `numbers` must ascend.
NumberRuns runs_of(const std::vector<std::uint32_t>& numbers);

// Its names are parts[0], a number of axes[0], parts[1], ... in every combination.
struct FoldedWeights {
  const Weight* sample = nullptr;  // all have its role, type, shape and size
  std::vector<std::string> parts;
  std::vector<NumberRuns> axes;        // for weights in layers, the first is the layer
  std::vector<const Weight*> members;  // in the order of those combinations, the last axis fastest
};

// Each weight is in exactly one row. The rows are in the order of their groups, and point into `model`.
std::vector<FoldedWeights> fold_weights(const Model& model);

}  // namespace weigh
