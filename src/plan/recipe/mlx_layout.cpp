#include "plan/recipe/mlx_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/dtype.h"
#include "base/core/sizes.h"
#include "base/core/text.h"
#include "plan/recipe/layout.h"
#include "read/families/common/family.h"
#include "read/families/towers/projector.h"
#include "read/model/config.h"
#include "read/model/model.h"
#include "read/model/roles.h"
#include "read/model/view.h"

namespace weigh {
namespace {

bool is_offset_norm(const Config& config, std::string_view name) {
  const MlxForm& form = family_of(config).mlx;
  return form.adds_one_to != nullptr && form.adds_one_to(name);
}

// [channels, 1, taps] and [channels, taps, 1] hold the same values, but their rows differ.
void turn_kernel(View& view) {
  const std::uint32_t weight = view.pieces.front().weight;
  const Shape shape = view.shape;
  view = {{shape[0], shape[2], shape[1]}, {}, true};
  for (std::uint64_t channel = 0; channel < shape[0]; ++channel)
    view.pieces.push_back({weight, channel * shape[1], shape[1]});
}

// "layers.0.mlp.up_proj.weight"
std::string bare_name(std::string_view name) {
  for (bool is_wrapped = true; is_wrapped;) {
    const std::string_view word = name.substr(0, name.find('.'));
    is_wrapped = word.ends_with("model") || word == "transformer";
    if (is_wrapped) name.remove_prefix(word.size() + 1);
  }
  return std::string(name);
}

std::string mlx_name(const Config& config, const std::string& bare) {
  const MlxForm& form = family_of(config).mlx;
  const bool is_inside_wrapper = config.root["text_config"] || form.is_always_wrapped;
  return fmt::format("{}{}{}", is_inside_wrapper ? "language_model." : "",
                     bare.starts_with("lm_head.") || has_bare_language_model(config) ? "" : "model.",
                     replace_all(bare, ".mlp.", fmt::format(".{}.", form.mlp)));
}

// Empty for a tensor that MLX keeps as transformers does.
std::string name_of_gguf_form(const Config& config, const OutputTensor& tensor) {
  const std::vector<std::string_view> words = split(tensor.name, '.');
  if (words.size() != 4) return {};
  const MlxForm& form = family_of(config).mlx;
  const std::string_view module = words[2];
  if (module.ends_with("_exps") && words[3] != "scale") {
    return fmt::format("layers.{}.{}.{}_proj.{}", tensor.layer, form.experts, split(module, '_')[1],
                       words[3]);
  }
  if (!form.splits_latent || (module != "attn_k_b" && module != "attn_v_b")) return {};
  return fmt::format("layers.{}.self_attn.{}.weight", tensor.layer,
                     module == "attn_k_b" ? "embed_q" : "unembed_out");
}

View mlx_view(const Model& model, const OutputTensor& tensor) {
  const Config& config = model.config;
  if (!family_of(config).folder.transposed_matrices.empty()) return tensor.view;
  const std::uint32_t index = tensor.view.pieces.front().weight;
  const Weight& weight = model.weights[index];
  View view = whole_view(weight, index);
  if (!config.form.by_mlx && is_offset_norm(config, weight.name)) add_one(config, view);
  if (weight.name.ends_with("conv1d.weight")) turn_kernel(view);
  return view;
}

std::string obstacle_to_mlx(const Config& config) {
  const MlxForm& form = family_of(config).mlx;
  if (const std::string type = config.rope_type();
      type != "default" && std::ranges::count(form.rope_types, type) == 0)
    return fmt::format("mlx-lm would run the model type '{}' without its {} rope scaling", config.model_type,
                       type);
  if (form.tying == (config.tied() ? Tying::kNever : Tying::kAlways))
    return fmt::format("mlx-lm {} ties the head of the model type '{}' to its embedding",
                       config.tied() ? "never" : "always", config.model_type);
  return {};
}

// mlx-vlm loads them, and mlx-lm passes over them.
void add_towers(const Model& model, Layout& layout) {
  std::set<std::string_view> kept;
  for (std::uint32_t index = 0; index < model.weights.size(); ++index) {
    const Weight& weight = model.weights[index];
    std::optional<ProjectorTensor> tensor = tower_weight_for_mlx(model, index);
    if (!tensor || weight.name.ends_with("position_ids")) continue;
    layout.tensors.push_back({std::move(tensor->name), kNoLayer, std::move(tensor->view)});
    if (weight.role.standing == Standing::kBuffer)
      layout.tensors.back().fixed_type = model.checkpoint.tensors[weight.tensor].type;
    kept.insert(weight.name);
  }
  const auto embedding =
      std::ranges::find(layout.tensors, mlx_name(model.config, "embed_tokens.weight"), &OutputTensor::name);
  if (!kept.empty() && model.config.tied() && family_of(model.config).mlx.vlm_needs_head &&
      embedding != layout.tensors.end())
    layout.tensors.push_back({mlx_name(model.config, "lm_head.weight"), kNoLayer, embedding->view});
  std::erase_if(layout.dropped, [&](const DroppedTensor& tensor) { return kept.contains(tensor.name); });
}

}  // namespace

Layout mlx_layout(const Model& model, const Layout& gguf) {
  Layout layout{model.config.model_type, {}, gguf.dropped};
  layout.obstacle = obstacle_to_mlx(model.config);
  std::set<std::uint32_t> seen;
  for (const OutputTensor& tensor : gguf.tensors) {
    if (tensor.view.pieces.empty()) continue;
    const Weight& weight = model.weights[tensor.view.pieces.front().weight];
    if (const std::string name = name_of_gguf_form(model.config, tensor); !name.empty()) {
      layout.tensors.push_back({mlx_name(model.config, name), tensor.layer, tensor.view});
      if (!tensor.fixed_type) layout.tensors.back().gguf_name = tensor.name;
    } else if (seen.insert(tensor.view.pieces.front().weight).second) {
      layout.tensors.push_back(
          {mlx_name(model.config, bare_name(weight.name)), tensor.layer, mlx_view(model, tensor)});
      if (weight.role.standing == Standing::kRouterBias || weight.name.ends_with("A_log"))
        layout.tensors.back().fixed_type = DType::kF32;
    }
  }
  add_towers(model, layout);
  return layout;
}

void undo_mlx_form(const Config& config, OutputTensor& tensor, Layout& layout) {
  View& view = tensor.view;
  std::string& name = tensor.name;
  if (contains(name, ".embed_q.") || contains(name, "experts.gate_proj."))
    layout.obstacle = fmt::format("MLX has split {} in a way that weigh does not put back together", name);
  if (is_offset_norm(config, name)) view.map = [](float value) { return value - 1; };
  const FolderForm& form = family_of(config).folder;
  if (!form.transposed_matrices.empty() && contains(name, form.transposed_matrices) &&
      view.shape.size() == 2) {
    std::swap(view.shape[0], view.shape[1]);
    view.transposed = true;
  }
  name = replace_all(replace_all(name, ".switch_mlp.", ".experts."), ".switch_glu.", ".");
  if (!form.prefix.empty()) name = std::string(form.prefix) + bare_name(name);
  if (name.starts_with("language_model."))
    name = (contains(name, "lm_head.")        ? ""
            : has_bare_language_model(config) ? "model.text_model."
            : config.root["text_config"]      ? "model.language_model."
                                              : "model.") +
           bare_name(name);
}

}  // namespace weigh
