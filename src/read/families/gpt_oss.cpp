// gpt-oss.
#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 201088, "hidden_size": 2880, "intermediate_size": 2880, "num_hidden_layers": 36,
  "num_attention_heads": 64, "num_key_value_heads": 8, "head_dim": 64, "max_position_embeddings": 131072,
  "rms_norm_eps": 1e-5, "attention_bias": true, "sliding_window": 128, "sliding_window_pattern": 2,
  "num_local_experts": 128, "num_experts_per_tok": 4, "rope_theta": 150000,
  "rope_parameters": {"rope_type": "yarn", "factor": 32, "beta_fast": 32, "beta_slow": 1, "truncate": false,
                      "original_max_position_embeddings": 4096}})";

void formula(Formula& model) {
  const std::uint64_t experts = model.expert_count();
  const std::uint64_t width = model.figure("intermediate_size");
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(model.flag("attention_bias"), model.flag("attention_bias"));
    model.tensor("self_attn.sinks", {model.layer().heads});
    model.linear("mlp.router", experts, model.hidden, /*has_bias=*/true);
    // Unlike other families' experts, these are [E, inputs, outputs].
    model.tensor("mlp.experts.gate_up_proj", {experts, model.hidden, 2 * width});
    model.tensor("mlp.experts.gate_up_proj_bias", {experts, 2 * width});
    model.tensor("mlp.experts.down_proj", {experts, width, model.hidden});
    model.tensor("mlp.experts.down_proj_bias", {experts, model.hidden});
  });
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require_own_head();
  keys.require(config["attention_bias"], {"true"});
  keys.decoder();
  keys.rope_scaling();
  keys.count("attention.sliding_window", config["sliding_window"].count());
  keys.count("attention.sliding_window_pattern", keys.full_attention_period(Mixer::kSliding));
  keys.experts(config["intermediate_size"].count());
}

}  // namespace

std::vector<Family> gpt_oss_families() {
  const TensorRules rules = with_usual_rules({
      {"N.post_attention_layernorm", "post_attention_norm"},
      {"N.self_attn.sinks", "attn_sinks.weight"},
      {"N.mlp.router", "ffn_gate_inp"},
  });
  Family family{"gpt_oss", "gpt-oss", kDefaults, formula, gguf_keys, rules};
  family.expert_order = ExpertOrder::kInterleaved;
  family.traits = {.window_period = 2, .slice_period = 1, .is_released_in_mxfp4 = true};
  family.folder.takes_separate_experts = false;
  family.mlx.experts = "mlp.experts";
  return {family};
}

}  // namespace weigh
