// OLMo 2 and 3, whose norms follow attention and the MLP, and OLMoE.
#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kOlmo2Defaults = R"({
  "vocab_size": 50304, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
  "num_attention_heads": 32, "max_position_embeddings": 2048, "rms_norm_eps": 1e-5, "rope_theta": 10000})";

constexpr std::string_view kOlmo3Defaults = R"({
  "vocab_size": 50304, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
  "num_attention_heads": 32, "max_position_embeddings": 2048, "rms_norm_eps": 1e-5, "rope_theta": 500000,
  "sliding_window": 4096})";

constexpr std::string_view kMoeDefaults = R"({
  "vocab_size": 50304, "hidden_size": 2048, "intermediate_size": 2048, "num_hidden_layers": 16,
  "num_attention_heads": 16, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "rope_theta": 10000,
  "num_experts": 64, "num_experts_per_tok": 8})";

void attention(Formula& model) {
  model.attention(model.flag("attention_bias"), model.flag("attention_bias"));
  model.wide_head_norms();
}

void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    attention(model);
    model.gated_mlp("mlp", model.figure("intermediate_size"));
    model.post_norms();
  });
}

void moe_formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    attention(model);
    model.experts(model.figure("intermediate_size"));
  });
}

void gguf_keys(GgufKeys& keys) {
  keys.require_silu();
  keys.require_off({"attention_bias"});
  keys.require_heads_of_hidden_width();
  keys.require_own_head();
  keys.decoder();
  keys.rope_scaling();
}

// llama.cpp gives the sliding layers the others' base, and never scales their rope.
void olmo3_keys(GgufKeys& keys) {
  gguf_keys(keys);
  const JsonNode local = keys.config["rope_parameters"]["sliding_attention"];
  const double base = keys.config.rope("rope_theta").real();
  keys.require(local["rope_type"], {R"("default")"});
  if (local["rope_theta"].real_or(base) != base) keys.refuse(local["rope_theta"]);
  keys.windows();
}

void moe_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  gguf_keys(keys);
  keys.require_off({"norm_topk_prob"});
  keys.require(config["clip_qkv"], {});
  if (config.kv_heads() != config.heads()) keys.refuse(config["num_key_value_heads"]);
  keys.experts(config["intermediate_size"].count());
}

}  // namespace

std::vector<Family> olmo_families() {
  Family olmo2{"olmo2", "olmo2", kOlmo2Defaults, formula, gguf_keys, with_post_norm_rules({})};
  Family olmo3{"olmo3", "olmo2", kOlmo3Defaults, formula, olmo3_keys, with_post_norm_rules({})};
  Family moe{"olmoe", "olmoe", kMoeDefaults, moe_formula, moe_keys, with_usual_rules({})};
  olmo2.traits = olmo3.traits = {.window_period = 4, .slice_period = 1};
  olmo3.mlx.is_known = false;
  moe.traits.slice_period = 1;
  moe.folder.takes_folded_scales = true;
  return {olmo2, olmo3, moe};
}

}  // namespace weigh
