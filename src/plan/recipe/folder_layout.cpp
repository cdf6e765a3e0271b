#include "plan/recipe/folder_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/core/dtype.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "plan/recipe/mlx_layout.h"
#include "plan/recipe/mtp_head.h"
#include "read/families/common/family.h"
#include "read/families/towers/projector.h"
#include "read/formats/checkpoint.h"
#include "read/model/packing.h"
#include "read/model/roles.h"
#include "read/model/view.h"

namespace weigh {
namespace {

// MLX's tensors, and every folder's calibration, are found through GGUF's.
struct GgufForm {
  std::optional<Layout> layout;
  std::string obstacle;  // to MLX, if there is none
};

GgufForm gguf_form(const Model& model, Runtime runtime) {
  std::vector<std::string_view> passed_over = family_of(model.config).mlx.own_settings;
  passed_over.insert(passed_over.end(), {"rope_type", "type"});
  try {
    if (model.checkpoint.format != Format::kGguf &&
        (runtime != Runtime::kMlx || family_of(model.config).mlx.is_known)) {
      Layout layout =
          gguf_layout(model, std::span(passed_over).first(runtime == Runtime::kMlx ? passed_over.size() : 0));
      drop_mtp(model, layout);
      return {std::move(layout)};
    }
  } catch (const RefusedSetting& refusal) {
    return {std::nullopt, *refusal.setting + ", which mlx-lm is not known to follow"};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return {
      std::nullopt,
      fmt::format(
          "weigh does not know mlx-lm's form of the model type '{}', or its tensors do not match its config",
          model.config.model_type)};
}

// [experts, outputs, inputs] with gate and up apart, whose name has "{}" for the expert's number.
void add_numbered_experts(const Weight& weight, std::uint32_t index, const std::string& name,
                          Layout& layout) {
  const std::size_t stack = name.rfind("experts.") + std::string_view("experts.").size();
  const std::string matrix = replace_all(name.substr(stack), ".weight", "");
  const std::vector<std::string> halves =
      matrix == "gate_up_proj" ? std::vector<std::string>{"gate_proj", "up_proj"} : std::vector{matrix};
  const std::uint64_t rows = weight.shape[1] / halves.size();
  for (std::size_t half = 0; half < halves.size(); ++half) {
    View view{{weight.shape[0], rows, weight.shape[2]}};
    for (std::uint64_t expert = 0; expert < weight.shape[0]; ++expert)
      view.pieces.push_back({index, expert * weight.shape[1] + half * rows, rows});
    layout.tensors.push_back(
        {name.substr(0, stack) + "{}." + halves[half] + ".weight", weight.role.layer, std::move(view)});
  }
}

// Transformers holds these as [experts, inputs, outputs] once they are floats.
View turned_experts(const Weight& weight, std::uint32_t index) {
  View view{{weight.shape[0], weight.shape[2], weight.shape[1]}, {}, true};
  for (std::uint64_t expert = 0; expert < weight.shape[0]; ++expert)
    view.pieces.push_back({index, expert * weight.shape[1], weight.shape[1]});
  return view;
}

void add_weight(const Model& model, std::uint32_t index, bool splits_experts, Layout& layout) {
  const Weight& weight = model.weights[index];
  const Family* family = model.config.family;
  OutputTensor tensor{weight.name, weight.role.layer, whole_view(weight, index)};
  if (model.config.form.by_mlx) {
    if (std::optional<ProjectorTensor> tower = tower_weight_from_mlx(model, index)) {
      tensor = {std::move(tower->name), kNoLayer, std::move(tower->view)};
    } else {
      undo_mlx_form(model.config, tensor, layout);
    }
  }
  if (weight.role.standing == Standing::kRouterBias) tensor.fixed_type = DType::kF32;
  const DType stored = model.checkpoint.tensors[weight.tensor].type;
  const bool is_kept_exact = weight.role.standing == Standing::kBuffer ||
                             (weight.name.ends_with("A_log") && stored == DType::kF32) ||
                             !can_hold_weights(stored);
  if (is_kept_exact && weight.packing.scheme == Scheme::kPlain) tensor.fixed_type = stored;

  const bool is_stack =
      weight.role.group == Group::kExperts && weight.shape.size() == 3 && contains(tensor.name, "experts.");
  const bool is_interleaved = family != nullptr && family->expert_order == ExpertOrder::kInterleaved;
  if (is_stack && is_interleaved && weight.packing.scheme == Scheme::kMxfp4 && !splits_experts)
    tensor.view = turned_experts(weight, index);
  if (!is_stack || !(splits_experts || model.config.form.by_mlx))
    return layout.tensors.push_back(std::move(tensor));
  if (family == nullptr || family->gguf_keys == nullptr || !family->folder.takes_separate_experts)
    layout.obstacle =
        fmt::format("the experts in {} are stacked in a way that its loaders do not take apart", weight.name);
  add_numbered_experts(weight, index, tensor.name, layout);
}

// So that calibration, and the norms that stand in for it, serve this layout too.
void link_to_gguf(const Layout& gguf, Layout& layout) {
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::size_t> by_piece;
  const auto start_of = [](const Piece& piece) { return std::pair(piece.weight, piece.first_row); };
  for (std::size_t i = 0; i < layout.tensors.size(); ++i) {
    const std::vector<Piece>& pieces = layout.tensors[i].view.pieces;
    if (!pieces.empty()) by_piece.emplace(start_of(pieces.front()), i);
  }
  const auto twin_of = [&](const OutputTensor& tensor) -> OutputTensor* {
    const auto found =
        tensor.view.pieces.empty() ? by_piece.end() : by_piece.find(start_of(tensor.view.pieces.front()));
    return found == by_piece.end() ? nullptr : &layout.tensors[found->second];
  };
  for (const OutputTensor& tensor : gguf.tensors) {
    OutputTensor* twin = twin_of(tensor);
    if (twin == nullptr || !twin->gguf_name.empty() || tensor.fixed_type ||
        twin->view.shape != tensor.view.shape || twin->view.transposed != tensor.view.transposed ||
        twin->view.column_order != tensor.view.column_order)
      continue;
    twin->gguf_name = tensor.name;
    twin->category = tensor.category;
    for (const std::size_t index : tensor.input_norm) {
      const OutputTensor* norm = twin_of(gguf.tensors[index]);
      if (norm != nullptr && (norm->view.map == nullptr) == (gguf.tensors[index].view.map == nullptr))
        twin->input_norm.push_back(norm - layout.tensors.data());
    }
  }
}

Layout transformers_layout(const Model& model, bool keeps_towers, bool splits_experts) {
  Layout layout{model.config.model_type};
  for (std::uint32_t index = 0; index < model.weights.size(); ++index) {
    const Role& role = model.weights[index].role;
    const bool is_spare =
        role.standing == Standing::kScale || (role.standing == Standing::kCopy && role.group != Group::kMtp);
    if (is_spare || (!keeps_towers && !is_backbone(role.group))) {
      layout.dropped.push_back({model.weights[index].name, std::string(reason_to_drop(role))});
    } else {
      add_weight(model, index, splits_experts, layout);
    }
  }
  if (!splits_experts && !model.config.form.by_mlx) return layout;
  for (const auto& [usual, released] : family_of(model.config).folder.released_names) {
    for (OutputTensor& tensor : layout.tensors) tensor.name = replace_all(tensor.name, usual, released);
  }
  return layout;
}

// Packing a matrix of no known role may break the model, and leaving it would give a larger one in silence.
std::string obstacle_of_unknown_role(const Model& model, const Layout& layout) {
  for (const OutputTensor& tensor : layout.tensors) {
    const Role& role = model.weights[tensor.view.pieces.front().weight].role;
    if (role.group == Group::kOther && tensor.view.shape.size() == 2 && is_weight_matrix(tensor, role))
      return fmt::format("weigh does not know what tensor {} is for, so it has no rule for packing it",
                         tensor.name);
  }
  return {};
}

}  // namespace

bool can_hold_weights(DType type) {
  return (type >= DType::kF8_E5M2 && type <= DType::kF64) || is_block_quantized(type);
}

bool is_weight_matrix(const OutputTensor& tensor, const Role& role) {
  const Shape& shape = tensor.view.shape;
  return !tensor.fixed_type && role.standing == Standing::kParameter && tensor.name.ends_with(".weight") &&
         shape.size() >= 2 && shape.end()[-2] > 1;
}

Layout folder_layout(const Model& model, Runtime runtime, bool is_packed) {
  const auto [gguf, obstacle] = gguf_form(model, runtime);
  const bool is_mlx = runtime == Runtime::kMlx;
  Layout layout = is_mlx && gguf ? mlx_layout(model, *gguf) : transformers_layout(model, !is_mlx, is_packed);
  if (is_mlx && !gguf) layout.obstacle = obstacle;
  if (is_packed && layout.obstacle.empty()) layout.obstacle = obstacle_of_unknown_role(model, layout);
  if (gguf) link_to_gguf(*gguf, layout);
  for (OutputTensor& tensor : layout.tensors)
    tensor.is_apart = !is_backbone(model.weights[tensor.view.pieces.front().weight].role.group);
  return layout;
}

}  // namespace weigh
