// Gemma 4: dense, with experts beside the MLP, or with an embedding for each layer.
#include "model/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 262144, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 30,
  "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "global_head_dim": 512,
  "max_position_embeddings": 131072, "rms_norm_eps": 1e-6, "tie_word_embeddings": true,
  "sliding_window": 512, "sliding_window_pattern": 6, "enable_moe_block": false,
  "vocab_size_per_layer_input": 262144, "hidden_size_per_layer_input": 256,
  "rope_parameters": {
    "sliding_attention": {"rope_type": "default", "rope_theta": 10000},
    "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}}})";

void attention(Formula& model) {
  const LayerFigures& layer = model.layer();
  const bool has_bias = model.flag("attention_bias");
  model.linear("self_attn.q_proj", layer.heads * layer.key_length, model.hidden, has_bias);
  model.linear("self_attn.o_proj", model.hidden, layer.heads * layer.key_length, has_bias);
  if (layer.shares_cache) {
    model.norm("self_attn.q_norm", layer.key_length);
    for (const char* module : {"self_attn.k_proj", "self_attn.v_proj", "self_attn.k_norm"})
      model.unused(module);
    return;
  }
  model.head_norms();
  model.linear("self_attn.k_proj", layer.kv_heads * layer.key_length, model.hidden, has_bias);
  if (layer.mixer == Mixer::kSliding || !model.flag("attention_k_eq_v")) {
    model.linear("self_attn.v_proj", layer.kv_heads * layer.key_length, model.hidden, has_bias);
  }
}

void feed_forward(Formula& model) {
  const bool is_wide = model.layer().shares_cache && model.flag("use_double_wide_mlp");
  model.gated_mlp("mlp", model.figure("intermediate_size") * (is_wide ? 2 : 1));
  model.norm("pre_feedforward_layernorm", model.hidden);
  model.norm("post_feedforward_layernorm", model.hidden);
  if (!model.layer().has_experts) return;
  model.experts(model.figure("moe_intermediate_size"), "experts", "router.proj");
  model.tensor("router.scale", {model.hidden});
  model.tensor("router.per_expert_scale", {model.config.experts()});
  for (const char* module :
       {"pre_feedforward_layernorm_2", "post_feedforward_layernorm_1", "post_feedforward_layernorm_2"}) {
    model.norm(module, model.hidden);
  }
}

void formula(Formula& model) {
  const std::uint64_t layer_input = figure_or_zero(model.config["hidden_size_per_layer_input"]);
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    attention(model);
    feed_forward(model);
    model.tensor("layer_scalar", {1});
    if (layer_input == 0) return;
    model.linear("per_layer_input_gate", layer_input, model.hidden);
    model.linear("per_layer_projection", model.hidden, layer_input);
    model.norm("post_per_layer_input_norm", model.hidden);
  });
  if (layer_input == 0) return;
  const std::uint64_t all_inputs = model.config.layers() * layer_input;
  model.linear("model.embed_tokens_per_layer", model.figure("vocab_size_per_layer_input"), all_inputs);
  model.linear("model.per_layer_model_projection", all_inputs, model.hidden);
  model.norm("model.per_layer_projection_norm", layer_input);
}

}  // namespace

std::vector<Family> gemma4_families() { return {{"gemma4_text", "gemma4", kDefaults, formula}}; }

}  // namespace weigh
