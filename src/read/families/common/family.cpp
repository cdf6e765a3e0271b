#include "read/families/common/family.h"

#include <algorithm>
#include <array>

#include "base/core/error.h"
#include "base/core/text.h"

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
    {"N.feed_forward.gate_proj", "ffn_gate"},
    {"N.feed_forward.up_proj", "ffn_up"},
    {"N.feed_forward.down_proj", "ffn_down"},
    {"N.feed_forward.router", "ffn_gate_inp"},
    {"N.mlp.gate", "ffn_gate_inp"},
    {"N.mlp.gate.e_score_correction_bias", "exp_probs_b.bias"},
    {"N.mlp.shared_experts.gate_proj", "ffn_gate_shexp"},
    {"N.mlp.shared_experts.up_proj", "ffn_up_shexp"},
    {"N.mlp.shared_experts.down_proj", "ffn_down_shexp"},
    {"N.eh_proj", "nextn.eh_proj"},
    {"N.enorm", "nextn.enorm"},
    {"N.hnorm", "nextn.hnorm"},
    {"N.shared_head.norm", "nextn.shared_head_norm"},
});

// An MTP head as Qwen names it, and as GLM does.
constexpr auto kMtpNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"mtp.layers.0.", ""},
    {"mtp.fc.", "eh_proj."},
    {"mtp.pre_fc_norm_embedding.", "enorm."},
    {"mtp.pre_fc_norm_hidden.", "hnorm."},
    {"mtp.norm.", "shared_head.norm."},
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

const Family& family_of(const Config& config) {
  static const Family plain;
  return config.family == nullptr ? plain : *config.family;
}

bool has_experts(const Config& config) {
  return std::ranges::any_of(architecture_from_config(config).layers, &LayerFigures::has_experts);
}

bool is_turned(const Config& config, const Weight& stack) {
  const ExpertOrder order = family_of(config).expert_order;
  if (order == ExpertOrder::kGateThenUp || stack.shape.size() != 3 || stack.name.ends_with(".weight") ||
      stack.packing.scheme == Scheme::kMxfp4)
    return false;
  if (order != ExpertOrder::kEitherWay) return true;
  if (stack.shape[1] == stack.shape[2])
    fail(
        "the experts in {} are square, so nothing tells their inputs from their outputs. Save them one by "
        "one.",
        stack.name);
  return stack.shape[contains(stack.name, "down_proj") ? 2 : 1] == config.hidden();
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

std::span<const std::pair<std::string_view, std::string_view>> mtp_names() { return kMtpNames; }

ReleasedNames mixtral_names() {
  return {{".mlp.", ".block_sparse_moe."},
          {"{}.gate_proj", "{}.w1"},
          {"{}.down_proj", "{}.w2"},
          {"{}.up_proj", "{}.w3"}};
}

TensorRules with_usual_rules(TensorRules own) {
  for (const TensorRule& usual : kUsualRules) {
    if (std::ranges::count(own, usual.source, &TensorRule::source) == 0) own.push_back(usual);
  }
  return own;
}

TensorRules with_llama_rules(TensorRules own) {
  own.push_back({"N.self_attn.q_proj", "attn_q", interleave_halves});
  own.push_back({"N.self_attn.k_proj", "attn_k", interleave_halves});
  return with_usual_rules(std::move(own));
}

TensorRules with_post_norm_rules(TensorRules own) {
  own.push_back({"N.post_attention_layernorm", "post_attention_norm"});
  own.push_back({"N.post_feedforward_layernorm", "post_ffw_norm"});
  return with_usual_rules(std::move(own));
}

}  // namespace weigh
