#include "plan/recipe/runtime.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

constexpr auto kRuntimeNames = std::to_array<std::string_view>({"llama.cpp", "vllm", "mlx"});
constexpr auto kLauncherNames = std::to_array<std::string_view>({"", "ollama", "lmstudio"});

}  // namespace

std::string_view runtime_name(Runtime runtime) { return kRuntimeNames[static_cast<std::size_t>(runtime)]; }

std::string_view runtime_name(Runtime runtime, Launcher launcher) {
  return launcher == Launcher::kNone ? runtime_name(runtime)
                                     : kLauncherNames[static_cast<std::size_t>(launcher)];
}

Launcher parse_launcher(std::string_view runtime) {
  std::string wanted = to_lower(runtime);
  std::erase_if(wanted, [](char letter) { return contains(" -_", {&letter, 1}); });
  const auto* found = std::ranges::find(kLauncherNames, wanted);
  return found == kLauncherNames.end() ? Launcher::kNone
                                       : static_cast<Launcher>(found - kLauncherNames.begin());
}

Runtime parse_runtime(std::string_view name) {
  if (parse_launcher(name) != Launcher::kNone) return Runtime::kLlamaCpp;
  const std::string wanted = to_lower(trim(name));
  const auto* found = std::ranges::find(kRuntimeNames, wanted.starts_with("llama") ? "llama.cpp" : wanted);
  if (found == kRuntimeNames.end())
    fail_usage("there is no runtime '{}'. Choose from llama.cpp, ollama, lmstudio, vllm, mlx.", name);
  return static_cast<Runtime>(found - kRuntimeNames.begin());
}

}  // namespace weigh
