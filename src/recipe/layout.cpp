#include "recipe/layout.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/error.h"
#include "core/text.h"
#include "model/family.h"
#include "recipe/input_norms.h"

namespace weigh {
namespace {

// A weight's name in the terms of TensorRule.
struct RuleName {
  std::int32_t layer = kNoLayer;
  std::string stem;
  std::string suffix;

  bool operator<(const RuleName& other) const {
    return std::tie(layer, stem, suffix) < std::tie(other.layer, other.stem, other.suffix);
  }
};

RuleName rule_name(const Weight& weight) {
  std::string_view rest = weight.name;
  RuleName name{weight.role.layer};
  for (const std::string_view suffix : {".weight", ".bias"}) {
    if (weight.name.ends_with(suffix)) name.suffix = suffix;
  }
  rest.remove_suffix(name.suffix.size());
  for (const std::string_view prefix : {"model.", "language_model.", "model.", "transformer."}) {
    if (rest.starts_with(prefix)) rest.remove_prefix(prefix.size());
  }
  if (name.layer != kNoLayer) {
    const std::string number = fmt::format(".{}.", name.layer);
    rest.remove_prefix(std::min(rest.find(number) + number.size(), rest.size()));
    name.stem = "N.";
  }
  name.stem += rest;
  return name;
}

std::string_view reason_to_drop(const Role& role) {
  if (role.group == Group::kMtp) return "multi-token prediction";
  if (role.group == Group::kVision) return "vision tower";
  if (role.group == Group::kAudio) return "audio tower";
  if (role.standing == Standing::kCopy) return "copy of the tied embedding";
  if (role.standing == Standing::kScale) return "scale for activations or the cache";
  if (role.standing == Standing::kBuffer) return "buffer that llama.cpp computes itself";
  return {};
}

bool is_quantizable(std::string_view name, const Shape& shape) {
  const bool is_matrix = row_count(shape) > 1;
  const auto is_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(name, part); });
  };
  return is_matrix && name.ends_with("weight") &&
         !is_any({"_norm.weight", "ffn_gate_inp.weight", "position_embd", "token_types", "ssm_conv1d"});
}

View whole(const Model& model, std::uint32_t index) {
  const Shape& shape = model.weights[index].shape;
  return {shape, {{index, 0, row_count(shape)}}};
}

void add_tensor(Layout& layout, std::string name, std::int32_t layer, View view, DType type_if_fixed) {
  const auto fixed_type = is_quantizable(name, view.shape) ? std::nullopt : std::optional(type_if_fixed);
  layout.tensors.push_back({std::move(name), layer, std::move(view), fixed_type});
}

const Family& require_family(const Config& config) {
  if (config.family != nullptr && config.family->gguf_keys != nullptr) return *config.family;
  if (!config.root)
    fail("there is no config.json beside the weights, so the family is unknown. Put it there.");
  std::vector<std::string> known;
  for (const Family& family : all_families()) {
    if (family.gguf_keys != nullptr) known.emplace_back(family.model_type);
  }
  fail("weigh cannot convert the model type '{}'; it converts {}. Use llama.cpp's converter for this one.",
       config.model_type, join(known, ", "));
}

// Crosses `weight` off the list of what the config implies.
void claim(std::map<RuleName, const Weight*>& expected, const Weight& weight, const Config& config) {
  const auto found = expected.find(rule_name(weight));
  if (found == expected.end()) {
    fail(
        "tensor {} has no place in a {} model, and leaving it out could change the results. "
        "Check that config.json belongs to these weights.",
        weight.name, config.model_type);
  }
  if (found->second->shape != weight.shape) {
    fail("tensor {} is {}, but the config implies {}. Check that config.json belongs to these weights.",
         weight.name, format_shape(weight.shape), format_shape(found->second->shape));
  }
  expected.erase(found);
}

void apply_rules(const Model& model, std::uint32_t index, Layout& layout) {
  const RuleName name = rule_name(model.weights[index]);
  const std::string prefix = name.layer == kNoLayer ? "" : fmt::format("blk.{}.", name.layer);
  for (const TensorRule& rule : model.config.family->rules) {
    if (rule.source != name.stem) continue;
    View view = whole(model, index);
    if (rule.transform != nullptr) rule.transform(model.config, view);
    add_tensor(layout, fmt::format("{}{}{}", prefix, rule.target, name.suffix), name.layer, std::move(view),
               DType::kF32);
  }
}

Layout layout_from_family(const Model& model) {
  const Family& family = require_family(model.config);
  const Model implied = model_from_formula(model.config.root);
  std::map<RuleName, const Weight*> expected;
  for (const Weight& weight : implied.weights) expected.emplace(rule_name(weight), &weight);

  Layout layout{std::string(family.gguf_architecture)};
  for (std::uint32_t index = 0; index < model.weights.size(); ++index) {
    const Weight& weight = model.weights[index];
    if (const std::string_view reason = reason_to_drop(weight.role); !reason.empty()) {
      layout.dropped.push_back({weight.name, std::string(reason)});
      continue;
    }
    claim(expected, weight, model.config);
    apply_rules(model, index, layout);
  }
  for (const auto& [name, weight] : expected) {
    if (weight->role.group != Group::kOutputHead) {
      fail("the config implies tensor {}, which the weights lack. Check that every shard is there.",
           weight->name);
    }
    layout.warnings.emplace_back(
        "The config promises an output head, but none is stored. The embedding serves as one.");
  }
  if (family.computed_tensors != nullptr) {
    for (NamedView& computed : family.computed_tensors(model.config)) {
      add_tensor(layout, std::move(computed.name), kNoLayer, std::move(computed.view), DType::kF32);
    }
  }
  return layout;
}

Layout layout_from_gguf(const Model& model) {
  Layout layout{model.architecture.name};
  for (std::uint32_t index = 0; index < model.weights.size(); ++index) {
    const Weight& weight = model.weights[index];
    add_tensor(layout, weight.name, weight.role.layer, whole(model, index),
               model.checkpoint.tensors[weight.tensor].type);
  }
  return layout;
}

}  // namespace

Layout gguf_layout(const Model& model) {
  Layout layout =
      model.checkpoint.format == Format::kGguf ? layout_from_gguf(model) : layout_from_family(model);
  std::ranges::sort(layout.tensors, {},
                    [](const OutputTensor& tensor) { return std::tie(tensor.layer, tensor.name); });
  link_input_norms(layout);
  return layout;
}

}  // namespace weigh
