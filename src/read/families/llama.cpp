// Llama, SmolLM2, Mistral and Mixtral.
#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kLlamaDefaults = R"({
  "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
  "num_attention_heads": 32, "max_position_embeddings": 2048, "rms_norm_eps": 1e-6, "rope_theta": 10000})";

constexpr std::string_view kMistralDefaults = R"({
  "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131072,
  "rms_norm_eps": 1e-6, "rope_theta": 10000, "sliding_window": 4096})";

constexpr std::string_view kMixtralDefaults = R"({
  "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131072,
  "rms_norm_eps": 1e-5, "rope_theta": 1e6, "num_local_experts": 8, "num_experts_per_tok": 2})";

void llama_formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(model.flag("attention_bias"), model.flag("attention_bias"));
    model.gated_mlp("mlp", model.figure("intermediate_size"), model.flag("mlp_bias"));
  });
}

void mistral_formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(/*has_qkv_bias=*/false, /*has_output_bias=*/false);
    model.gated_mlp("mlp", model.figure("intermediate_size"));
  });
}

void mixtral_formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(/*has_qkv_bias=*/false, /*has_output_bias=*/false);
    model.experts(model.figure("intermediate_size"));
  });
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require_silu();
  keys.decoder();
  keys.ignore_windows();
  if (config.model_type == "mixtral") keys.experts(config["intermediate_size"].count());
  keys.require(config.rope("partial_rotary_factor"), {"1", "1.0"});
  keys.count("vocab_size", config["vocab_size"].count());
  keys.count("rope.dimension_count", config.head_dim());
  if (config.rope_type() != "llama3") keys.rope_scaling();
}

}  // namespace

std::vector<Family> llama_families() {
  const TensorRules rules = with_llama_rules({});
  Family llama{"llama", "llama", kLlamaDefaults, llama_formula, gguf_keys, rules, llama3_rope_divisors};
  Family mistral{"mistral", "llama", kMistralDefaults,    mistral_formula,
                 gguf_keys, rules,   llama3_rope_divisors};
  Family mixtral{"mixtral", "llama", kMixtralDefaults,    mixtral_formula,
                 gguf_keys, rules,   llama3_rope_divisors};
  llama.traits = {.may_lack_attention = true, .large_model_test = LargeModelTest::kByDepthAndSharedHeads};
  mistral.traits = mixtral.traits = {.window_period = kAlwaysSlides, .llama_cpp_ignores_window = true};
  llama.traits.slice_period = mistral.traits.slice_period = mixtral.traits.slice_period = 1;
  llama.folder = mistral.folder = mixtral.folder = {.takes_folded_scales = true};
  mixtral.folder.released_names = mixtral_names();
  mixtral.mlx.mlp = "block_sparse_moe";
  mixtral.mlx.rope_types = {};
  return {llama, mistral, mixtral};
}

}  // namespace weigh
