// MiniMax-M2: experts in every layer, and norms that span all heads.
#include <fmt/format.h>

#include <algorithm>

#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 200064, "hidden_size": 3072, "intermediate_size": 1536, "num_hidden_layers": 62,
  "num_attention_heads": 48, "num_key_value_heads": 8, "head_dim": 128, "max_position_embeddings": 196608,
  "rms_norm_eps": 1e-6, "rope_theta": 5e6, "num_local_experts": 256, "num_experts_per_tok": 8})";

void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(/*has_qkv_bias=*/false, /*has_output_bias=*/false);
    model.wide_head_norms();
    model.experts(model.figure("intermediate_size"));
    model.tensor("mlp.e_score_correction_bias", {model.config.experts()});
  });
}

// The releases' own code reads rotary_dim, and transformers the share.
std::uint64_t rotated_width(const Config& config) {
  const JsonNode share = config.rope("partial_rotary_factor");
  return share ? static_cast<std::uint64_t>(static_cast<double>(config.head_dim()) * share.real())
               : config["rotary_dim"].count_or(config.head_dim());
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require_silu();
  keys.require_own_head();
  keys.decoder();
  keys.rope_scaling();
  keys.count("rope.dimension_count", std::min(keys.rotated_width(), rotated_width(config)));
  keys.experts(config["intermediate_size"].count());
  keys.gating(Gating::kSigmoid);
}

std::string mlx_config_keys(const Config& config) {
  return fmt::format(R"({{"rotary_dim": {}, "shared_intermediate_size": 0}})", rotated_width(config));
}

}  // namespace

std::vector<Family> minimax_m2_families() {
  const TensorRules rules = with_usual_rules({{"N.mlp.e_score_correction_bias", "exp_probs_b.bias"}});
  Family family{"minimax_m2", "minimax-m2", kDefaults, formula, gguf_keys, rules};
  family.traits.slice_period = 1;
  family.folder = {
      .released_names = mixtral_names(), .takes_folded_scales = true, .is_released_in_fp8 = true};
  family.mlx = {.mlp = "block_sparse_moe", .config_keys = mlx_config_keys, .rope_types = {}};
  return {family};
}

}  // namespace weigh
