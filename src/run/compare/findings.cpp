#include "run/compare/findings.h"

#include <algorithm>
#include <array>

namespace weigh {

std::string_view outcome_name(Outcome outcome) {
  constexpr std::array kNames = {"pass", "warn", "fail", "skip"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

std::size_t CheckReport::count(Outcome outcome) const {
  return static_cast<std::size_t>(
      std::ranges::count(checks, outcome, [](const Check& check) { return check.finding.outcome; }));
}

}  // namespace weigh
