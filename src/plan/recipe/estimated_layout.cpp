// A GGUF layout guessed from the weights' roles, good for sizes only.

#include <algorithm>

#include "base/core/text.h"
#include "plan/recipe/layout.h"

namespace weigh {
namespace {

TensorCategory category_by_role(const Weight& weight) {
  const auto is_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(weight.name, part); });
  };
  const Group group = weight.role.group;
  if (group == Group::kEmbedding) return TensorCategory::kEmbedding;
  if (group == Group::kOutputHead) return TensorCategory::kHead;
  if (is_any({"down_proj", ".w2", "fc2"})) return TensorCategory::kDown;
  if (is_any({"up_proj", "gate_proj", ".w1", ".w3", "fc1"})) return TensorCategory::kUp;
  if (group != Group::kAttention) return TensorCategory::kOther;
  if (is_any({"v_proj", "qkv", "value", ".wv"})) return TensorCategory::kValue;
  return is_any({"o_proj", "out_proj", ".wo", "dense"}) ? TensorCategory::kAttentionOutput
         : is_any({"k_proj"})                           ? TensorCategory::kKey
                                                        : TensorCategory::kQuery;
}

}  // namespace

Layout estimated_layout(const Model& model) {
  const Architecture& architecture = model.architecture;
  Layout layout{"estimate"};
  const auto set = [&](const std::string& key, std::uint64_t value) {
    layout.keys.set("estimate." + key, MetadataValue::u32(static_cast<std::uint32_t>(value)));
  };
  set("block_count", architecture.layers.size());
  set("expert_count", architecture.experts);
  set("attention.head_count", model.config.heads());
  set("attention.head_count_kv", model.config.kv_heads());
  for (std::uint32_t index = 0; index < model.weights.size(); ++index) {
    const Weight& weight = model.weights[index];
    if (!is_backbone(weight.role.group) || weight.role.standing != Standing::kParameter) continue;
    OutputTensor tensor{
        .layer = weight.role.layer, .view = whole_view(weight, index), .category = category_by_role(weight)};
    // A flattened matrix is taken to have rows that suit every type.
    const bool is_flat = weight.packing.scheme == Scheme::kBitsandbytes4 && weight.shape.size() == 1;
    if (!is_flat &&
        (weight.shape.size() < 2 || row_length(weight.shape) < 32 || weight.role.group == Group::kRouter))
      tensor.fixed_type = DType::kF32;
    layout.tensors.push_back(std::move(tensor));
  }
  std::ranges::stable_sort(layout.tensors, {}, &OutputTensor::layer);
  return layout;
}

}  // namespace weigh
