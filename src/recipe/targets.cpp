#include "recipe/targets.h"

#include <array>

#include "core/error.h"
#include "core/text.h"

namespace weigh {
namespace {

constexpr auto kTargets = std::to_array<Target>({
    {"F32", DType::kF32, 0},
    {"BF16", DType::kBF16, 32},
    {"F16", DType::kF16, 1},
    {"Q8_0", DType::kQ8_0, 7},
    {"Q4_K_M", DType::kQ4_K, 15},
});

}  // namespace

std::span<const Target> all_targets() { return kTargets; }

const Target& find_target(std::string_view name) {
  std::vector<std::string> names;
  for (const Target& target : kTargets) {
    if (to_upper(target.name) == to_upper(trim(name))) return target;
    names.emplace_back(target.name);
  }
  fail_usage("there is no target '{}'. Choose from {}.", name, join(names, ", "));
}

}  // namespace weigh
