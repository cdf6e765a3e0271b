// Qwen3, dense and with experts.
#include <fmt/format.h>

#include "families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": 128, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-6, "rope_theta": 10000,
  "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28})";

constexpr std::string_view kMoeDefaults = R"({
  "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24,
  "num_attention_heads": 32, "num_key_value_heads": 4, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-6, "rope_theta": 10000, "use_sliding_window": false, "sliding_window": 4096,
  "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768, "norm_topk_prob": false})";

void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(model.flag("attention_bias"), model.flag("attention_bias"));
    model.head_norms();
    if (model.layer().has_experts) {
      model.experts(model.figure("moe_intermediate_size"));
    } else {
      model.gated_mlp("mlp", model.figure("intermediate_size"));
    }
  });
}

void gguf_keys(GgufKeys& keys) {
  keys.require_silu();
  keys.require(keys.config["attention_bias"], {"false"});
  keys.decoder();
  keys.ignore_windows();
  keys.rope_scaling();
}

void moe_keys(GgufKeys& keys) {
  gguf_keys(keys);
  keys.require(keys.config["norm_topk_prob"], {"true"});
  keys.experts(keys.config["moe_intermediate_size"].count());
}

std::string mlx_moe_keys(const Config& config) {
  return fmt::format(R"({{"head_dim": {}}})", config.head_dim());
}

}  // namespace

std::vector<Family> qwen3_families() {
  Family dense{"qwen3", "qwen3", kDefaults, formula, gguf_keys, with_usual_rules({})};
  Family moe{"qwen3_moe", "qwen3moe", kMoeDefaults, formula, moe_keys, with_usual_rules({})};
  dense.traits = moe.traits = {.llama_cpp_ignores_window = true, .slice_period = 1};
  dense.folder = moe.folder = {.takes_folded_scales = true};
  moe.traits.window_period = kAlwaysSlides;
  moe.mlx.config_keys = mlx_moe_keys;
  moe.mlx.rope_types = {};
  moe.mlx.own_settings = {"norm_topk_prob"};
  return {dense, moe};
}

}  // namespace weigh
