#include "read/source/request.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

constexpr auto kAllowanceNames =
    std::to_array<std::string_view>({"requantize", "unmerged-adapter", "uncalibrated", "approximation",
                                     "vllm-only", "unknown-family", "unpinned", "newer-ollama"});
static_assert(kAllowanceNames.size() == static_cast<std::size_t>(Allowance::kNewerOllama) + 1);

}  // namespace

std::string_view allowance_name(Allowance allowance) {
  return kAllowanceNames[static_cast<std::size_t>(allowance)];
}

Allowance parse_allowance(std::string_view name) {
  const auto* found = std::ranges::find(kAllowanceNames, replace_all(to_lower(trim(name)), "_", "-"));
  if (found == kAllowanceNames.end())
    fail_usage("there is no --allow '{}'. Choose from {}.", name, fmt::join(kAllowanceNames, ", "));
  return static_cast<Allowance>(found - kAllowanceNames.begin());
}

}  // namespace weigh
