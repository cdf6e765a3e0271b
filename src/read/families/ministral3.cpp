// Ministral 3 and Devstral 2: Mistral's tensors, with queries that grow past the original context.
#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 131072, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 34,
  "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "max_position_embeddings": 262144,
  "rms_norm_eps": 1e-5,
  "rope_parameters": {"rope_type": "yarn", "rope_theta": 1e6, "factor": 16, "mscale": 1, "mscale_all_dim": 1,
                      "original_max_position_embeddings": 16384, "llama_4_scaling_beta": 0.1}})";

void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(/*has_qkv_bias=*/false, /*has_output_bias=*/false);
    model.gated_mlp("mlp", model.figure("intermediate_size"));
  });
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require_silu();
  keys.decoder();
  keys.ignore_windows();
  keys.count("rope.dimension_count", config.head_dim());
  keys.rope_scaling(/*reads_mscale=*/true);
  // transformers uses the two only together, and llama.cpp takes the first to be one.
  if (config.rope("mscale").real_or(0) != 0 && config.rope("mscale_all_dim").real_or(0) != 0) {
    keys.require(config.rope("mscale"), {"1", "1.0"});
    keys.real("rope.scaling.yarn_log_multiplier", config.rope("mscale_all_dim").real());
  }
  if (config.rope("llama_4_scaling_beta").real_or(0) == 0) return;
  keys.real("attention.temperature_scale", config.rope("llama_4_scaling_beta").real());
  keys.count("rope.scaling.original_context_length", config.rope("original_max_position_embeddings").count());
}

}  // namespace

std::vector<Family> ministral3_families() {
  Family family{"ministral3", "mistral3", kDefaults, formula, gguf_keys, with_llama_rules({})};
  family.traits = {.window_period = kAlwaysSlides, .llama_cpp_ignores_window = true, .slice_period = 1};
  family.folder.takes_folded_scales = true;
  return {family};
}

}  // namespace weigh
