// DeepSeek V2 and V3, and Kimi K2: latent attention, with shared and routed experts.
#include "model/family.h"

namespace weigh {
namespace {

constexpr std::string_view kV2Defaults = R"({
  "vocab_size": 102400, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
  "num_attention_heads": 32, "max_position_embeddings": 2048, "rms_norm_eps": 1e-6, "rope_theta": 10000,
  "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
  "first_k_dense_replace": 0, "n_routed_experts": 64, "n_shared_experts": 2, "moe_intermediate_size": 1407,
  "routed_scaling_factor": 1, "norm_topk_prob": false, "topk_method": "greedy"})";

constexpr std::string_view kV3Defaults = R"({
  "vocab_size": 129280, "hidden_size": 7168, "intermediate_size": 18432, "num_hidden_layers": 61,
  "num_attention_heads": 128, "max_position_embeddings": 4096, "rms_norm_eps": 1e-6, "rope_theta": 10000,
  "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
  "first_k_dense_replace": 3, "n_routed_experts": 256, "n_shared_experts": 1, "moe_intermediate_size": 2048,
  "num_experts_per_tok": 8, "n_group": 8, "topk_group": 4, "routed_scaling_factor": 2.5,
  "norm_topk_prob": true, "rope_interleave": true})";

void latent_attention(Formula& model) {
  const LayerFigures& layer = model.layer();
  const bool has_bias = model.flag("attention_bias");
  if (model.config["q_lora_rank"]) {
    const std::uint64_t query_rank = model.figure("q_lora_rank");
    model.linear("self_attn.q_a_proj", query_rank, model.hidden, has_bias);
    model.norm("self_attn.q_a_layernorm", query_rank);
    model.linear("self_attn.q_b_proj", layer.heads * layer.key_length, query_rank);
  } else {
    model.linear("self_attn.q_proj", layer.heads * layer.key_length, model.hidden);
  }
  const std::uint64_t rank = model.figure("kv_lora_rank");
  model.linear("self_attn.kv_a_proj_with_mqa", layer.latent_length, model.hidden, has_bias);
  model.norm("self_attn.kv_a_layernorm", rank);
  model.linear("self_attn.kv_b_proj", layer.heads * (model.figure("qk_nope_head_dim") + layer.value_length),
               rank);
  model.linear("self_attn.o_proj", model.hidden, layer.heads * layer.value_length, has_bias);
}

template <bool kIsV3>
void formula(Formula& model) {
  const bool mlp_bias = !kIsV3 && model.flag("mlp_bias");
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    latent_attention(model);
    if (!model.layer().has_experts) {
      model.gated_mlp("mlp", model.figure("intermediate_size"), mlp_bias);
      return;
    }
    const std::uint64_t width = model.figure("moe_intermediate_size");
    const std::uint64_t shared = figure_or_zero(model.config["n_shared_experts"]);
    model.experts(width);
    if (kIsV3) model.tensor("mlp.gate.e_score_correction_bias", {model.config.experts()});
    if (shared > 0) model.gated_mlp("mlp.shared_experts", shared * width, mlp_bias);
  });
}

}  // namespace

std::vector<Family> deepseek_families() {
  return {{"deepseek_v2", "deepseek2", kV2Defaults, formula<false>},
          {"deepseek_v3", "deepseek2", kV3Defaults, formula<true>},
          {"kimi_k2", "deepseek2", kV3Defaults, formula<true>}};
}

}  // namespace weigh
