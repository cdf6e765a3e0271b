// Llama, SmolLM2, Mistral and Mixtral.
#include <cmath>
#include <numbers>

#include "families/common/family.h"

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

// Llama 3 slows long wavelengths down, which GGUF stores as one divisor for each pair.
std::vector<NamedView> rope_divisors(const Config& config) {
  if (config.rope_type() != "llama3") return {};
  const double theta = config.rope("rope_theta").real();
  const double factor = config.rope("factor").real_or(8);
  const double low = config.rope("low_freq_factor").real_or(1);
  const double high = config.rope("high_freq_factor").real_or(4);
  const double original_context = config.rope("original_max_position_embeddings").real_or(8192);
  View view{{config.head_dim() / 2}};
  for (std::uint64_t pair = 0; pair < view.shape[0]; ++pair) {
    const double exponent = static_cast<double>(pair) / static_cast<double>(view.shape[0]);
    const double turns = original_context / (2 * std::numbers::pi * std::pow(theta, exponent));
    const double blend = turns >= high ? 1 : turns <= low ? 0 : (turns - low) / (high - low);
    view.constants.push_back(static_cast<float>(1 / ((1 - blend) / factor + blend)));
  }
  return {{"rope_freqs.weight", std::move(view)}};
}

}  // namespace

std::vector<Family> llama_families() {
  const TensorRules rules = with_usual_rules({
      {"N.self_attn.q_proj", "attn_q", interleave_halves},
      {"N.self_attn.k_proj", "attn_k", interleave_halves},
  });
  Family llama{"llama", "llama", kLlamaDefaults, llama_formula, gguf_keys, rules, rope_divisors};
  Family mistral{"mistral", "llama", kMistralDefaults, mistral_formula, gguf_keys, rules, rope_divisors};
  Family mixtral{"mixtral", "llama", kMixtralDefaults, mixtral_formula, gguf_keys, rules, rope_divisors};
  llama.traits = {.may_lack_attention = true, .large_model_test = LargeModelTest::kByDepthAndSharedHeads};
  mistral.traits = mixtral.traits = {.window_period = kAlwaysSlides, .llama_cpp_ignores_window = true};
  llama.traits.slice_period = mistral.traits.slice_period = mixtral.traits.slice_period = 1;
  llama.folder = mistral.folder = mixtral.folder = {.takes_folded_scales = true};
  mixtral.folder.released_names = {{".mlp.", ".block_sparse_moe."},
                                   {"{}.gate_proj", "{}.w1"},
                                   {"{}.down_proj", "{}.w2"},
                                   {"{}.up_proj", "{}.w3"}};
  mixtral.mlx.mlp = "block_sparse_moe";
  mixtral.mlx.rope_types = {};
  return {llama, mistral, mixtral};
}

}  // namespace weigh
