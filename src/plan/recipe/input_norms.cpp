#include "plan/recipe/input_norms.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace weigh {
namespace {

constexpr auto kNormOf = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"attn_q.weight", "attn_norm"},
    {"attn_k.weight", "attn_norm"},
    {"attn_v.weight", "attn_norm"},
    {"attn_qkv.weight", "attn_norm"},
    {"ffn_gate.weight", "ffn_norm"},
    {"ffn_up.weight", "ffn_norm"},
    {"output.weight", "output_norm"},
});

}  // namespace

void link_input_norms(Layout& layout) {
  std::map<std::string_view, std::size_t> by_name;
  for (std::size_t index = 0; index < layout.tensors.size(); ++index)
    by_name.emplace(layout.tensors[index].name, index);
  for (OutputTensor& tensor : layout.tensors) {
    const std::string prefix = tensor.layer == kNoLayer ? "" : "blk." + std::to_string(tensor.layer) + ".";
    // A tied embedding is the head too.
    const bool is_head = tensor.name == "token_embd.weight" && !by_name.contains("output.weight");
    const auto* link = std::ranges::find_if(kNormOf, [&](const auto& row) {
      return is_head ? row.first == "output.weight" : tensor.name == prefix + std::string(row.first);
    });
    if (link == kNormOf.end()) continue;
    for (const char* part : {".weight", ".bias"}) {
      const auto norm = by_name.find(prefix + std::string(link->second) + part);
      if (norm == by_name.end() ||
          layout.tensors[norm->second].view.shape != Shape{row_length(tensor.view.shape)})
        break;
      tensor.input_norm.push_back(norm->second);
    }
  }
}

}  // namespace weigh
