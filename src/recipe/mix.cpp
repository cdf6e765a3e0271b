#include "recipe/mix.h"

#include <algorithm>

#include "core/text.h"

namespace weigh {
namespace {

bool holds_values(const OutputTensor& tensor) {
  return contains(tensor.name, "attn_v.weight") || contains(tensor.name, "attn_qkv.weight") ||
         contains(tensor.name, "attn_kv_b.weight");
}

// The first and last eighths, and every third between them.
bool is_favoured(std::int64_t index, std::int64_t count) {
  return index < count / 8 || index >= 7 * count / 8 || (index - count / 8) % 3 == 2;
}

bool fits_rows(DType type, const OutputTensor& tensor) {
  return row_length(tensor.view.shape) % dtype_info(type).block_values == 0;
}

// Rows too narrow for blocks of 256 take a type with blocks of 32 and at least as many bits.
DType with_fallback(DType type, const OutputTensor& tensor) {
  if (fits_rows(type, tensor)) return type;
  const DType narrow = type == DType::kQ4_K ? DType::kQ5_0 : DType::kQ8_0;
  return fits_rows(narrow, tensor) ? narrow : DType::kF16;
}

}  // namespace

std::vector<DType> mix_types(const Layout& layout, const Architecture& architecture, const Target& target) {
  const bool is_tied = std::ranges::count(layout.tensors, "output.weight", &OutputTensor::name) == 0;
  const std::int64_t value_count = std::ranges::count_if(layout.tensors, holds_values);
  const auto layer_count = static_cast<std::int64_t>(architecture.layers.size());
  std::int64_t values_seen = 0;

  const auto mixed = [&](const OutputTensor& tensor) {
    if (target.base != DType::kQ4_K) return target.base;
    if (tensor.name == (is_tied ? "token_embd.weight" : "output.weight")) return DType::kQ6_K;
    if (holds_values(tensor) && is_favoured(values_seen++, value_count)) return DType::kQ6_K;
    if (contains(tensor.name, "ffn_down") && is_favoured(tensor.layer, layer_count)) return DType::kQ6_K;
    return target.base;
  };
  std::vector<DType> types;
  types.reserve(layout.tensors.size());
  for (const OutputTensor& tensor : layout.tensors) {
    types.push_back(tensor.fixed_type ? *tensor.fixed_type : with_fallback(mixed(tensor), tensor));
  }
  return types;
}

}  // namespace weigh
