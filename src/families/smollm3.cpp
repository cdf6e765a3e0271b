// SmolLM3: Llama's tensors, with no rope in every fourth layer.
#include "families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 128256, "hidden_size": 2048, "intermediate_size": 11008, "num_hidden_layers": 36,
  "num_attention_heads": 16, "num_key_value_heads": 4, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-6, "rope_theta": 2e6, "tie_word_embeddings": true, "use_sliding_window": false})";

void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(model.flag("attention_bias"), model.flag("attention_bias"));
    model.gated_mlp("mlp", model.figure("intermediate_size"), model.flag("mlp_bias"));
  });
}

// llama.cpp leaves the rope out of every fourth layer, whatever the file says.
void require_usual_rope_layers(const GgufKeys& keys) {
  const JsonNode listed = keys.config["no_rope_layers"];
  if (!listed) keys.require(keys.config["no_rope_layer_interval"], {"4"});
  std::uint64_t number = 0;
  for (const JsonNode& has_rope : listed.items()) {
    if (has_rope.flag() != (++number % 4 != 0)) keys.refuse(listed);
  }
}

void gguf_keys(GgufKeys& keys) {
  keys.require_silu();
  for (const char* key : {"attention_bias", "mlp_bias", "use_sliding_window"})
    keys.require(keys.config[key], {"false"});
  require_usual_rope_layers(keys);
  keys.decoder();
  keys.rope_scaling();
  keys.count("vocab_size", keys.config["vocab_size"].count());
  keys.count("rope.dimension_count", keys.config.head_dim());
}

}  // namespace

std::vector<Family> smollm3_families() {
  Family family{"smollm3",
                "smollm3",
                kDefaults,
                formula,
                gguf_keys,
                with_usual_rules({{"N.self_attn.q_proj", "attn_q", interleave_halves},
                                  {"N.self_attn.k_proj", "attn_k", interleave_halves}})};
  family.traits.slice_period = 4;  // every fourth layer has no rope
  family.folder.takes_folded_scales = true;
  family.mlx.own_settings = {"no_rope_layers", "no_rope_layer_interval", "attention_bias", "mlp_bias"};
  return {family};
}

}  // namespace weigh
