#include "plan/recipe/mtp_head.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/core/text.h"
#include "read/families/common/family.h"
#include "read/model/layer_patterns.h"

namespace weigh {
namespace {

constexpr std::string_view kStack = "model.layers";

}  // namespace

std::vector<Weight> implied_mtp_weights(const Model& implied) {
  const std::vector<LayerFigures>& layers = implied.architecture.layers;
  const auto last = std::ranges::find_if(layers.rbegin(), layers.rend(), attends, &LayerFigures::mixer);
  const std::string model_prefix = fmt::format("{}.{}.", kStack, layers.rend() - last - 1);
  std::vector<Weight> weights;
  const auto add = [&](std::string_view name, Shape shape) {
    weights.push_back({.name = fmt::format("{}.{}.{}", kStack, layers.size(), name),
                       .shape = std::move(shape),
                       .role = {Group::kMtp, Standing::kParameter, static_cast<std::int32_t>(layers.size()),
                                kStack.size()}});
  };
  for (const Weight& weight : implied.weights) {
    if (weight.name.starts_with(model_prefix)) add(weight.name.substr(model_prefix.size()), weight.shape);
  }
  const std::uint64_t hidden = implied.architecture.hidden;
  add("eh_proj.weight", {hidden, 2 * hidden});
  for (const char* norm : {"enorm.weight", "hnorm.weight", "shared_head.norm.weight"}) add(norm, {hidden});
  return weights;
}

std::string name_as_layer(std::string_view name, std::size_t layers) {
  for (const auto& [own, usual] : mtp_names()) {
    if (const std::size_t at = name.find(own); at != std::string_view::npos)
      return fmt::format("{}.{}.{}{}", kStack, layers, usual, name.substr(at + own.size()));
  }
  return std::string(name);
}

void drop_mtp(const Model& model, Layout& layout) {
  std::set<std::uint32_t> weights;
  for (const OutputTensor& tensor : layout.tensors) {
    for (std::size_t i = 0; tensor.is_mtp && i < tensor.view.pieces.size(); ++i)
      weights.insert(tensor.view.pieces[i].weight);
  }
  for (const std::uint32_t index : weights) {
    const Weight& weight = model.weights[index];
    layout.dropped.push_back({weight.name, std::string(reason_to_drop(weight.role))});
  }
  // They come last, so the others keep their numbers.
  std::erase_if(layout.tensors, [](const OutputTensor& tensor) { return tensor.is_mtp; });
  drop_mtp_keys(layout.architecture, layout.keys);
}

void drop_mtp_keys(const std::string& architecture, Metadata& keys) {
  const std::string prefix = architecture + ".";
  const std::uint64_t blocks = keys.count_or(prefix + "block_count", 0);
  const std::uint64_t heads = keys.count_or(prefix + "nextn_predict_layers", 0);
  if (heads == 0 || heads >= blocks) return;
  keys.erase(prefix + "nextn_predict_layers");
  keys.set(prefix + "block_count", MetadataValue::u32(static_cast<std::uint32_t>(blocks - heads)));
  for (const MetadataEntry& entry : keys.entries()) {
    if (!entry.key.starts_with(prefix) || contains(entry.key, ".rope.") || entry.value.count != blocks ||
        value_bytes(entry.value.type) == 0)
      continue;
    MetadataValue by_layer = entry.value;
    by_layer.count -= heads;
    by_layer.encoded.resize(by_layer.count * value_bytes(by_layer.type));
    keys.set(entry.key, std::move(by_layer));
  }
}

}  // namespace weigh
