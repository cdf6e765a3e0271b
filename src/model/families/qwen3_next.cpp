// Qwen3-Next, and Qwen3.5 to 3.8: Gated DeltaNet layers with a gated attention layer among them.
#include "model/family.h"

namespace weigh {
namespace {

constexpr std::string_view kNextDefaults = R"({
  "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 48,
  "num_attention_heads": 16, "num_key_value_heads": 2, "head_dim": 256, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-6, "rope_theta": 10000, "partial_rotary_factor": 0.25, "full_attention_interval": 4,
  "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
  "linear_num_key_heads": 16, "linear_num_value_heads": 32, "num_experts": 512, "num_experts_per_tok": 10,
  "moe_intermediate_size": 512, "shared_expert_intermediate_size": 512, "norm_topk_prob": true})";

constexpr std::string_view kDenseDefaults = R"({
  "vocab_size": 248320, "hidden_size": 4096, "intermediate_size": 12288, "num_hidden_layers": 32,
  "num_attention_heads": 16, "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-6, "rope_theta": 10000, "partial_rotary_factor": 0.25, "full_attention_interval": 4,
  "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
  "linear_num_key_heads": 16, "linear_num_value_heads": 32})";

constexpr std::string_view kMoeDefaults = R"({
  "vocab_size": 248320, "hidden_size": 2048, "num_hidden_layers": 40,
  "num_attention_heads": 16, "num_key_value_heads": 2, "head_dim": 256, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-6, "rope_theta": 10000, "partial_rotary_factor": 0.25, "full_attention_interval": 4,
  "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
  "linear_num_key_heads": 16, "linear_num_value_heads": 32, "num_experts": 256, "num_experts_per_tok": 8,
  "moe_intermediate_size": 512, "shared_expert_intermediate_size": 512})";

// Qwen3-Next fuses the input projections that its successors keep apart.
void delta_net(Formula& model, bool fuses_inputs) {
  const std::uint64_t value_heads = model.figure("linear_num_value_heads");
  const std::uint64_t values = value_heads * model.figure("linear_value_head_dim");
  const std::uint64_t convolved =
      2 * model.figure("linear_num_key_heads") * model.figure("linear_key_head_dim") + values;
  if (fuses_inputs) {
    model.linear("linear_attn.in_proj_qkvz", convolved + values, model.hidden);
    model.linear("linear_attn.in_proj_ba", 2 * value_heads, model.hidden);
  } else {
    model.linear("linear_attn.in_proj_qkv", convolved, model.hidden);
    model.linear("linear_attn.in_proj_z", values, model.hidden);
    model.linear("linear_attn.in_proj_b", value_heads, model.hidden);
    model.linear("linear_attn.in_proj_a", value_heads, model.hidden);
  }
  model.tensor("linear_attn.conv1d.weight", {convolved, 1, model.figure("linear_conv_kernel_dim")});
  model.tensor("linear_attn.A_log", {value_heads});
  model.tensor("linear_attn.dt_bias", {value_heads});
  model.norm("linear_attn.norm", model.figure("linear_value_head_dim"));
  model.linear("linear_attn.out_proj", model.hidden, values);
}

// q_proj carries the output gate, so it has twice the usual rows.
void gated_attention(Formula& model) {
  const LayerFigures& layer = model.layer();
  const bool has_bias = model.flag("attention_bias");
  model.linear("self_attn.q_proj", 2 * layer.heads * layer.key_length, model.hidden, has_bias);
  for (const char* module : {"self_attn.k_proj", "self_attn.v_proj"}) {
    model.linear(module, layer.kv_heads * layer.key_length, model.hidden, has_bias);
  }
  model.linear("self_attn.o_proj", model.hidden, layer.heads * layer.key_length, has_bias);
  model.head_norms();
}

template <bool kFusesInputs>
void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    if (model.layer().mixer == Mixer::kRecurrent) {
      delta_net(model, kFusesInputs);
    } else {
      gated_attention(model);
    }
    if (model.layer().has_experts) {
      model.experts(model.figure("moe_intermediate_size"));
      model.gated_mlp("mlp.shared_expert", model.figure("shared_expert_intermediate_size"));
      model.linear("mlp.shared_expert_gate", 1, model.hidden);
    } else {
      model.gated_mlp("mlp", model.figure("intermediate_size"));
    }
  });
}

}  // namespace

std::vector<Family> qwen3_next_families() {
  return {{"qwen3_next", "qwen3next", kNextDefaults, formula<true>},
          {"qwen3_5_text", "qwen35", kDenseDefaults, formula<false>},
          {"qwen3_5_moe_text", "qwen35moe", kMoeDefaults, formula<false>}};
}

}  // namespace weigh
