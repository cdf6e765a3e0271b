// What to do about a table of options.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "fit/plan.h"
#include "model/architecture.h"

namespace weigh {

struct Recommendation {
  const FitOption* option = nullptr;  // null when nothing fits
  std::string reason;
};

// The most precise option with headroom, among those of at most `most_bits` a weight.
Recommendation recommend(std::span<const FitOption> options, double most_bits);

// Changes that would make the lightest option of four bits or more fit, a sentence each.
std::vector<std::string> remedies(std::span<const FitOption> options, const Architecture& architecture,
                                  const Setting& setting);

// What the figures rest on, a sentence each.
std::vector<std::string> assumptions_of(const Architecture& architecture, const Setting& setting);

// The command that serves `path` as planned.
std::string serve_command(const std::string& path, const FitOption& option, const Setting& setting);

}  // namespace weigh
