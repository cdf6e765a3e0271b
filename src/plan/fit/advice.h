// What would make a model fit, and what the figures rest on.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/fit/plan.h"
#include "read/model/architecture.h"

namespace weigh {

// Changes that would make the lightest option of four bits or more fit, a sentence each.
std::vector<std::string> remedies(std::span<const FitOption> options, const Architecture& architecture,
                                  const Setting& setting);

// What the figures rest on, a sentence each.
std::vector<std::string> assumptions_of(const Architecture& architecture, const Setting& setting);

}  // namespace weigh
