// GLM-4.5 and its successors with experts.
#include "families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 151552, "hidden_size": 4096, "intermediate_size": 10944, "num_hidden_layers": 46,
  "num_attention_heads": 96, "num_key_value_heads": 8, "max_position_embeddings": 131072,
  "rms_norm_eps": 1e-5, "rope_theta": 10000, "partial_rotary_factor": 0.5,
  "first_k_dense_replace": 1, "n_routed_experts": 128, "n_shared_experts": 1, "moe_intermediate_size": 1408,
  "num_experts_per_tok": 8, "n_group": 1, "topk_group": 1, "routed_scaling_factor": 1, "norm_topk_prob": true})";

void formula(Formula& model) {
  const std::uint64_t shared = figure_or_zero(model.config["n_shared_experts"]);
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(model.flag("attention_bias"), /*has_output_bias=*/false);
    if (model.flag("use_qk_norm")) model.head_norms();
    if (model.layer().has_experts) {
      const std::uint64_t width = model.figure("moe_intermediate_size");
      model.experts(width);
      model.tensor("mlp.gate.e_score_correction_bias", {model.config.experts()});
      if (shared > 0) model.gated_mlp("mlp.shared_experts", shared * width);
    } else {
      model.gated_mlp("mlp", model.figure("intermediate_size"));
    }
  });
}

void gguf_keys(GgufKeys& keys) {
  keys.require_silu();
  keys.decoder();
  keys.rope_scaling();
  keys.count("rope.dimension_count", keys.rotated_width());
  keys.grouped_experts(Gating::kSigmoid);
}

// A turn has no end mark: the model stops by opening the next one.
void adjust_tokenizer(Tokenizer& tokenizer) {
  if (const auto id = tokenizer.id_of("<|user|>")) tokenizer.special_ids["eot"] = *id;
  if (const auto id = tokenizer.id_of("<|observation|>")) tokenizer.special_ids["eom"] = *id;
}

std::string mlx_config_keys(const Config& /*config*/) { return R"({"rope_scaling": null})"; }

}  // namespace

std::vector<Family> glm4_moe_families() {
  const TensorRules rules = with_usual_rules({{"N.post_attention_layernorm", "post_attention_norm"}});
  Family family{"glm4_moe", "glm4moe", kDefaults, formula, gguf_keys, rules};
  family.adjust_tokenizer = adjust_tokenizer;
  family.traits.slice_period = 1;
  family.folder.takes_folded_scales = true;
  family.mlx.config_keys = mlx_config_keys;
  family.mlx.rope_types = {};
  return {family};
}

}  // namespace weigh
