#include "recipe/runtime.h"

#include <algorithm>
#include <array>
#include <string>

#include "core/error.h"
#include "core/text.h"

namespace weigh {
namespace {

constexpr auto kRuntimeNames = std::to_array<std::string_view>({"llama.cpp", "vllm", "mlx"});

}  // namespace

std::string_view runtime_name(Runtime runtime) { return kRuntimeNames[static_cast<std::size_t>(runtime)]; }

Runtime parse_runtime(std::string_view name) {
  const std::string wanted = to_lower(trim(name));
  const auto* found = std::ranges::find(kRuntimeNames, wanted.starts_with("llama") ? "llama.cpp" : wanted);
  if (found == kRuntimeNames.end())
    fail_usage("there is no runtime '{}'. Choose from llama.cpp, vllm, mlx.", name);
  return static_cast<Runtime>(found - kRuntimeNames.begin());
}

}  // namespace weigh
