// Qwen2 and Qwen2.5, and the language models of their VL releases.
#include "model/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 32, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-6, "rope_theta": 10000,
  "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28})";

constexpr std::string_view kVlDefaults = R"({
  "vocab_size": 152064, "hidden_size": 8192, "intermediate_size": 29568, "num_hidden_layers": 80,
  "num_attention_heads": 64, "num_key_value_heads": 8, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-5, "rope_theta": 1e6,
  "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 80})";

void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(true, false);
    model.gated_mlp("mlp", model.figure("intermediate_size"));
  });
}

void gguf_keys(GgufKeys& keys) {
  keys.require_silu();
  keys.decoder();
  keys.ignore_windows();
  keys.rope_scaling();
}

}  // namespace

std::vector<Family> qwen2_families() {
  return {{"qwen2", "qwen2", kDefaults, formula, gguf_keys, with_usual_rules({})},
          {"qwen2_vl_text", "qwen2vl", kVlDefaults, formula},
          {"qwen2_5_vl_text", "qwen2vl", kVlDefaults, formula}};
}

}  // namespace weigh
