// Qwen3's dense models.
#include "model/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": 128, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-6, "rope_theta": 10000})";

void formula(Formula& model) {
  const bool attention_bias = model.config["attention_bias"].flag_or(false);
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(attention_bias, attention_bias);
    model.norm("self_attn.q_norm", model.config.head_dim());
    model.norm("self_attn.k_norm", model.config.head_dim());
    model.gated_mlp("mlp", model.config["intermediate_size"].count());
  });
}

void gguf_keys(GgufKeys& keys) {
  keys.require(keys.config["hidden_act"], {R"("silu")"});
  keys.require(keys.config["attention_bias"], {"false"});
  keys.require(keys.config["use_sliding_window"], {"false"});
  keys.decoder();
  keys.rope_scaling();
}

}  // namespace

std::vector<Family> qwen3_families() {
  return {{"qwen3", "qwen3", kDefaults, formula, gguf_keys, with_usual_rules({})}};
}

}  // namespace weigh
