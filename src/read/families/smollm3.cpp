// SmolLM3: Llama's tensors, with no rope in every fourth layer.
#include "read/families/common/family.h"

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

void gguf_keys(GgufKeys& keys) {
  keys.require_silu();
  keys.require_off({"attention_bias", "mlp_bias", "use_sliding_window"});
  keys.require_no_rope_in_fourth_layers();
  keys.decoder();
  keys.rope_scaling();
  keys.count("vocab_size", keys.config["vocab_size"].count());
  keys.count("rope.dimension_count", keys.config.head_dim());
}

}  // namespace

std::vector<Family> smollm3_families() {
  Family family{"smollm3", "smollm3", kDefaults, formula, gguf_keys, with_llama_rules({})};
  family.traits.slice_period = 4;  // every fourth layer has no rope
  family.folder.takes_folded_scales = true;
  family.mlx.own_settings = {"no_rope_layers", "no_rope_layer_interval", "attention_bias", "mlp_bias"};
  return {family};
}

}  // namespace weigh
