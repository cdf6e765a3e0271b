#include "plan/fit/vllm_split.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/core/text.h"
#include "read/model/layer_patterns.h"

namespace weigh {
namespace {

constexpr std::uint64_t kBlockRows = 128;
constexpr std::uint64_t kVocabularyStep = 64;

// The last matrix of attention or of an MLP, whose columns are dealt out to the cards. Zero for any other.
std::uint64_t split_columns(const Model& model, const Role& role, std::string_view name, const Shape& shape) {
  constexpr auto kLastMatrices =
      std::to_array<std::string_view>({"down_proj", "o_proj", "out_proj", ".w2.", "c_proj"});
  if (shape.size() < 2 || !is_backbone(role.group) ||
      std::ranges::none_of(kLastMatrices, [&](std::string_view part) { return contains(name, part); }) ||
      contains(name, "bias"))
    return 0;
  return shape.size() == 3 ? model.architecture.expert_width : shape.back();
}

std::uint64_t unit_of_config(const Model& model) {
  std::uint64_t unit = round_up(model.architecture.vocabulary, kVocabularyStep);
  for (const char* key : {"linear_num_key_heads", "linear_num_value_heads", "mamba_num_heads"})
    unit = std::gcd(unit, figure_or_zero(model.config[key]));
  const JsonNode tower = model.config.root["vision_config"];
  return tower.is_object()
             ? std::gcd(unit, figure_or_zero(tower.first_of({"num_heads", "num_attention_heads"})))
             : unit;
}

// How many scales a row of it has.
std::uint64_t stored_groups(const Model& model, const Weight& weight) {
  const Scheme scheme = weight.packing.scheme;
  for (const std::uint32_t index : weight.packing.companions) {
    const StoredTensor& part = model.checkpoint.tensors[index];
    if (contains(part.name, "scale") && part.shape.size() == 2)
      return scheme == Scheme::kGptq || scheme == Scheme::kAwq ? part.shape.front() : part.shape.back();
  }
  return 1;
}

}  // namespace

void limit_split(const Model& model, QuantWeights& weights) {
  weights.split_unit = unit_of_config(model);
  for (const Weight& weight : model.weights) {
    const Scheme scheme = weight.packing.scheme;
    if (scheme == Scheme::kBitsandbytes4 || scheme == Scheme::kBitsandbytes8) weights.split_unit = 1;
    const std::uint64_t columns = split_columns(model, weight.role, weight.name, weight.shape);
    if (columns == 0) continue;
    const std::uint64_t groups = stored_groups(model, weight);
    weights.split_unit = std::gcd(weights.split_unit, groups > 1 ? std::gcd(groups, columns) : columns);
    weights.has_blocks |= scheme == Scheme::kScaled && groups > 1;
  }
}

void limit_split(const Model& model, const Recipe& recipe, QuantWeights& weights) {
  const Method method = recipe.target.method;
  weights.has_blocks = method == Method::kFp8Block;
  weights.split_unit = method == Method::kNf4 || method == Method::kNestedNf4 ? 1 : unit_of_config(model);
  for (std::size_t i = 0; i < recipe.encodings.size(); ++i) {
    const OutputTensor& tensor = recipe.layout->tensors[i];
    if (tensor.view.pieces.empty()) continue;
    const std::uint64_t columns = split_columns(model, model.weights[tensor.view.pieces.front().weight].role,
                                                tensor.name, tensor.view.shape);
    const std::uint64_t group = std::max<std::uint64_t>(recipe.encodings[i].group, 1);
    weights.split_unit = std::gcd(weights.split_unit, columns % group == 0 ? columns / group : 1);
  }
}

std::uint64_t tensor_cards(const QuantWeights& weights, const Architecture& architecture,
                           std::uint64_t cards) {
  const auto splits = [&](const LayerFigures& layer, std::uint64_t parts) {
    if (!attends(layer.mixer) || layer.latent_length > 0) return layer.heads % parts == 0;
    const std::uint64_t own_heads = std::max<std::uint64_t>(layer.kv_heads / parts, 1);
    return layer.heads % parts == 0 && (layer.kv_heads % parts == 0 || parts % layer.kv_heads == 0) &&
           (!weights.has_blocks || own_heads * layer.key_length % kBlockRows == 0);
  };
  for (std::uint64_t parts = cards; parts > 1; --parts) {
    if (cards % parts == 0 && weights.split_unit % parts == 0 &&
        std::ranges::all_of(architecture.layers,
                            [&](const LayerFigures& layer) { return splits(layer, parts); }))
      return parts;
  }
  return 1;
}

}  // namespace weigh
