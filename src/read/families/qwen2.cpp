// Qwen2 and Qwen2.5, and the language models of their VL releases.
#include "read/families/common/family.h"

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
    model.attention(/*has_qkv_bias=*/true, /*has_output_bias=*/false);
    model.gated_mlp("mlp", model.figure("intermediate_size"));
  });
}

void gguf_keys(GgufKeys& keys) {
  keys.require_silu();
  keys.decoder();
  keys.ignore_windows();
  keys.rope_scaling();
}

void vl_keys(GgufKeys& keys) {
  gguf_keys(keys);
  keys.rope_sections({16, 24, 24});
}

}  // namespace

std::vector<Family> qwen2_families() {
  Family qwen2{"qwen2", "qwen2", kDefaults, formula, gguf_keys, with_usual_rules({})};
  Family vl{"qwen2_vl_text", "qwen2vl", kVlDefaults, formula, vl_keys, qwen2.rules};
  Family later_vl{"qwen2_5_vl_text", "qwen2vl", kVlDefaults, formula, vl_keys, qwen2.rules};
  for (Family* family : {&qwen2, &vl, &later_vl}) {
    family->traits = {.llama_cpp_ignores_window = true, .slice_period = 1};
    family->folder.takes_folded_scales = true;
    family->mlx.is_always_wrapped = family != &qwen2;
    family->mlx.vlm_config = VlmConfig::kFlat;
  }
  qwen2.traits.large_model_test = vl.traits.large_model_test = later_vl.traits.large_model_test =
      LargeModelTest::kByDepth;
  return {qwen2, vl, later_vl, {.model_type = "qwen*", .traits = {.llama_cpp_ignores_window = true}}};
}

}  // namespace weigh
