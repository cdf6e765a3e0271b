#include "recipe/folder_layout.h"

#include <algorithm>
#include <array>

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

Layout folder_layout(const Model& model, Runtime runtime) {
  Layout layout{model.config.model_type};
  for (std::uint32_t index = 0; index < model.weights.size(); ++index) {
    const Weight& weight = model.weights[index];
    const Role& role = weight.role;
    const bool is_kept = role.standing == Standing::kParameter || role.standing == Standing::kRouterBias ||
                         weight.name.ends_with("layer_scalar");
    if (!is_kept || (runtime == Runtime::kMlx && !is_backbone(role.group))) {
      layout.dropped.push_back({weight.name, std::string(reason_to_drop(role))});
      continue;
    }
    OutputTensor tensor{weight.name, role.layer, whole_view(weight, index)};
    if (role.standing == Standing::kRouterBias) tensor.fixed_type = DType::kF32;
    if (role.group != Group::kExperts || weight.shape.size() != 3) {
      layout.tensors.push_back(std::move(tensor));
      continue;
    }
    const std::string stack = weight.name.substr(0, weight.name.rfind('.')) + ".{}.";
    const bool is_fused = weight.name.ends_with("gate_up_proj");
    const std::uint64_t rows = weight.shape[1] / (is_fused ? 2 : 1);
    for (std::uint64_t half = 0; half < (is_fused ? 2 : 1); ++half) {
      View view{{weight.shape[0], rows, weight.shape[2]}};
      for (std::uint64_t expert = 0; expert < weight.shape[0]; ++expert)
        view.pieces.push_back({index, expert * weight.shape[1] + half * rows, rows});
      layout.tensors.push_back({stack +
                                    (!is_fused   ? "down"
                                     : half == 0 ? "gate"
                                                 : "up") +
                                    "_proj.weight",
                                role.layer, std::move(view)});
    }
  }
  return layout;
}

}  // namespace weigh
