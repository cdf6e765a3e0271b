// Llama 4: attention within chunks, a layer without rope after every three, and a shared expert.
#include <algorithm>

#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 202048, "hidden_size": 5120, "intermediate_size": 8192, "intermediate_size_mlp": 16384,
  "num_hidden_layers": 48, "num_attention_heads": 40, "num_key_value_heads": 8, "head_dim": 128,
  "max_position_embeddings": 131072, "rms_norm_eps": 1e-5, "rope_theta": 500000, "num_local_experts": 16,
  "num_experts_per_tok": 1, "interleave_moe_layer_step": 1, "use_qk_norm": true, "attention_chunk_size": 8192})";

constexpr std::uint64_t kChunk = 8192;

void formula(Formula& model) {
  const std::uint64_t width = model.figure("intermediate_size");
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(model.flag("attention_bias"), model.flag("attention_bias"));
    if (!model.layer().has_experts)
      return model.gated_mlp("feed_forward", model.figure("intermediate_size_mlp"));
    const std::uint64_t experts = model.expert_count();
    model.linear("feed_forward.router", experts, model.hidden);
    model.tensor("feed_forward.experts.gate_up_proj", {experts, model.hidden, 2 * width});
    model.tensor("feed_forward.experts.down_proj", {experts, width, model.hidden});
    model.gated_mlp("feed_forward.shared_expert", width);
  });
}

// llama.cpp reads none of these from the file.
void require_released_attention(const GgufKeys& keys) {
  const Config& config = keys.config;
  if (config["attention_chunk_size"].count_or(0) != kChunk) keys.refuse(config["attention_chunk_size"]);
  if (std::min<std::uint64_t>(keys.layers.size() + 1, 4) != keys.full_attention_period(Mixer::kChunked))
    keys.refuse(config["layer_types"]);
  keys.require_no_rope_in_fourth_layers();
  keys.require(config["use_qk_norm"], {config.experts() == 128 ? "false" : "true"});
  if (!config["attn_temperature_tuning"].flag_or(true)) keys.refuse(config["attn_temperature_tuning"]);
  keys.require(config["floor_scale"], {"8192"});
  if (config["attn_scale"].real_or(0.1) != 0.1) keys.refuse(config["attn_scale"]);
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require_silu();
  keys.require_off({"attention_bias"});
  require_released_attention(keys);
  keys.decoder();
  keys.count("feed_forward_length", config["intermediate_size_mlp"].count());
  keys.count("rope.dimension_count", config.head_dim());
  if (config.rope_type() != "llama3") keys.rope_scaling();
  keys.require(config["interleave_moe_layer_step"], {"1", "2", "4"});  // so that slices repeat the pattern
  keys.count("interleave_moe_layer_step", config["interleave_moe_layer_step"].count());
  keys.scattered_experts(config["intermediate_size"].count());
}

}  // namespace

std::vector<Family> llama4_families() {
  const TensorRules rules = with_usual_rules({
      {"N.feed_forward.shared_expert.gate_proj", "ffn_gate_shexp"},
      {"N.feed_forward.shared_expert.up_proj", "ffn_up_shexp"},
      {"N.feed_forward.shared_expert.down_proj", "ffn_down_shexp"},
  });
  Family family{"llama4_text", "llama4", kDefaults, formula, gguf_keys, rules, llama3_rope_divisors};
  family.expert_order = ExpertOrder::kTurned;
  family.traits = {.gguf_chunk = kChunk, .slice_period = 4};
  family.folder.takes_separate_experts = false;
  family.mlx.is_known = false;
  return {family};
}

}  // namespace weigh
