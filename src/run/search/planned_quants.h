// The candidates that pick may make: all of them fit.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/fit/plan.h"
#include "read/model/model.h"

namespace weigh {

// A quant that could be made: a named target, or a mix of some size.
struct PlannedQuant {
  std::string target;
  std::optional<double> bits;  // for a mix of that size
  std::uint64_t bytes = 0;
  double bits_per_weight = 0;
};

// From the lightest up.
std::vector<PlannedQuant> fitting_quants(const Model& model, const Setting& setting,
                                         const std::vector<std::string>& targets);

}  // namespace weigh
