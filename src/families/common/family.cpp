#include "families/common/family.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace weigh {

#define WEIGH_FAMILY_FILE(function) std::vector<Family> function();
#include "family_files.inc"
#undef WEIGH_FAMILY_FILE

namespace {

constexpr auto kUsualRules = std::to_array<TensorRule>({
    {"embed_tokens", "token_embd"},
    {"norm", "output_norm"},
    {"lm_head", "output"},
    {"N.input_layernorm", "attn_norm"},
    {"N.post_attention_layernorm", "ffn_norm"},
    {"N.self_attn.q_proj", "attn_q"},
    {"N.self_attn.k_proj", "attn_k"},
    {"N.self_attn.v_proj", "attn_v"},
    {"N.self_attn.o_proj", "attn_output"},
    {"N.self_attn.q_norm", "attn_q_norm"},
    {"N.self_attn.k_norm", "attn_k_norm"},
    {"N.mlp.gate_proj", "ffn_gate"},
    {"N.mlp.up_proj", "ffn_up"},
    {"N.mlp.down_proj", "ffn_down"},
    {"N.mlp.gate", "ffn_gate_inp"},
    {"N.mlp.gate.e_score_correction_bias", "exp_probs_b.bias"},
    {"N.mlp.shared_experts.gate_proj", "ffn_gate_shexp"},
    {"N.mlp.shared_experts.up_proj", "ffn_up_shexp"},
    {"N.mlp.shared_experts.down_proj", "ffn_down_shexp"},
});

}  // namespace

const std::vector<Family>& all_families() {
  static const std::vector<Family> families = [] {
    std::vector<Family> all;
#define WEIGH_FAMILY_FILE(function) std::ranges::move(function(), std::back_inserter(all));
#include "family_files.inc"
#undef WEIGH_FAMILY_FILE
    return all;
  }();
  return families;
}

const Family* find_family(std::string_view model_type) {
  const auto found = std::ranges::find(all_families(), model_type, &Family::model_type);
  return found == all_families().end() || found->formula == nullptr ? nullptr : &*found;
}

const Family& family_of(const Config& config) {
  static const Family plain;
  return config.family == nullptr ? plain : *config.family;
}

Traits traits_of(std::string_view name) {
  const std::vector<Family>& all = all_families();
  auto found = std::ranges::find(all, name, &Family::model_type);
  if (found == all.end() && !name.empty()) found = std::ranges::find(all, name, &Family::gguf_architecture);
  if (found == all.end())
    found = std::ranges::find_if(
        all, [&](const Family& family) { return matches_wildcard(family.model_type, name); });
  return found == all.end() ? Traits() : found->traits;
}

void interleave_halves(const Config& config, View& view) {
  const std::uint64_t width = config.head_dim();
  std::vector<std::uint32_t>& order = view.shape.size() == 1 ? view.column_order : view.row_order;
  order.resize(view.shape.front());
  for (std::uint64_t row = 0; row < order.size(); ++row) {
    const std::uint64_t within = row % width;
    order[row] = static_cast<std::uint32_t>(row - within + within / 2 + within % 2 * (width / 2));
  }
}

void add_one(const Config& /*config*/, View& view) {
  view.map = [](float value) { return value + 1; };
}

TensorRules with_usual_rules(TensorRules own) {
  for (const TensorRule& usual : kUsualRules) {
    if (std::ranges::count(own, usual.source, &TensorRule::source) == 0) own.push_back(usual);
  }
  return own;
}

}  // namespace weigh
