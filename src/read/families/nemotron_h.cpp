// Nemotron-H: each layer is Mamba-2, attention without rope, an MLP or experts. Neither of the last has a
// gate.
#include <fmt/format.h>

#include "read/families/common/mamba.h"

namespace weigh {
namespace {

// The config class has experts by default, but a model without such layers has none.
constexpr std::string_view kExpertDefaults = R"(
  "n_routed_experts": 8, "n_shared_experts": 1, "num_experts_per_tok": 2, "moe_intermediate_size": 7688,
  "moe_shared_expert_intermediate_size": 7688, "routed_scaling_factor": 1, "norm_topk_prob": true, )";

constexpr std::string_view kDefaults = R"({
  "vocab_size": 131072, "hidden_size": 4096, "intermediate_size": 21504, "hybrid_override_pattern": "ME*-",
  "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "max_position_embeddings": 4096,
  "layer_norm_epsilon": 1e-5, "mamba_num_heads": 128, "mamba_head_dim": 64, "ssm_state_size": 128,
  "n_groups": 8, "conv_kernel": 4, "use_conv_bias": true})";

void mlp(Formula& model, std::string_view module, std::uint64_t width) {
  model.linear(fmt::format("{}.up_proj", module), width, model.hidden, model.flag("mlp_bias"));
  model.linear(fmt::format("{}.down_proj", module), model.hidden, width, model.flag("mlp_bias"));
}

void experts(Formula& model) {
  const std::uint64_t count = model.expert_count();
  const std::uint64_t width = model.figure("moe_intermediate_size");
  const std::uint64_t latent = figure_or_zero(model.config["moe_latent_size"]);
  model.linear("mixer.gate", count, model.hidden);
  model.tensor("mixer.gate.e_score_correction_bias", {count});
  model.tensor("mixer.experts.up_proj", {count, width, latent > 0 ? latent : model.hidden});
  model.tensor("mixer.experts.down_proj", {count, latent > 0 ? latent : model.hidden, width});
  mlp(model, "mixer.shared_experts", model.figure("moe_shared_expert_intermediate_size"));
  if (latent == 0) return;
  model.linear("mixer.fc1_latent_proj", latent, model.hidden, model.flag("mlp_bias"));
  model.linear("mixer.fc2_latent_proj", model.hidden, latent, model.flag("mlp_bias"));
}

void formula(Formula& model) {
  const auto layer = [&](std::uint64_t) {
    model.norm("norm", model.hidden);
    if (model.layer().has_experts) return experts(model);
    if (model.layer().mixer == Mixer::kNone) return mlp(model, "mixer", model.figure("intermediate_size"));
    if (model.layer().mixer == Mixer::kRecurrent)
      return mamba2_layer(model, "mixer", model.flag("use_bias"), model.flag("use_conv_bias"));
    model.attention(/*has_qkv_bias=*/false, /*has_output_bias=*/false, "mixer");
  };
  model.decoder(layer, "model.norm_f", "model.embeddings");
}

template <bool kHasExperts>
void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  const std::uint64_t width =
      figure_or_zero(config[kHasExperts ? "moe_intermediate_size" : "intermediate_size"]);
  keys.require(config["mlp_hidden_act"], {R"("relu2")"});
  keys.require(config["mamba_hidden_act"], {R"("silu")"});
  keys.decoder();
  keys.real("attention.layer_norm_epsilon", config["layer_norm_epsilon"].real());
  mamba2_keys(keys);
  keys.by_layer("feed_forward_length", [&](const LayerFigures& layer) {
    if (layer.mixer != Mixer::kNone) return std::uint64_t{0};
    if (layer.has_experts != kHasExperts)
      keys.refuse(config.text.first_of({"layers_block_type", "hybrid_override_pattern"}));
    return width;
  });
  if (!kHasExperts) return;
  keys.require_off({"mlp_bias"});
  keys.scattered_experts(width);
  keys.routing(Gating::kSigmoid);
  keys.count("expert_shared_feed_forward_length", config["moe_shared_expert_intermediate_size"].count());
  if (config["moe_latent_size"]) keys.count("moe_latent_size", config["moe_latent_size"].count());
}

}  // namespace

std::vector<Family> nemotron_h_families() {
  const TensorRules rules = with_usual_rules({
      {"embeddings", "token_embd"},
      {"norm_f", "output_norm"},
      {"N.norm", "attn_norm"},
      {"N.mixer.in_proj", "ssm_in"},
      {"N.mixer.conv1d", "ssm_conv1d", flatten_kernel},
      {"N.mixer.dt_bias", "ssm_dt.bias"},
      {"N.mixer.A_log", "ssm_a", decay_for_each_head},
      {"N.mixer.D", "ssm_d", row_for_each_head},
      {"N.mixer.norm", "ssm_norm", row_for_each_group},
      {"N.mixer.out_proj", "ssm_out"},
      {"N.mixer.q_proj", "attn_q"},
      {"N.mixer.k_proj", "attn_k"},
      {"N.mixer.v_proj", "attn_v"},
      {"N.mixer.o_proj", "attn_output"},
      {"N.mixer.up_proj", "ffn_up"},
      {"N.mixer.down_proj", "ffn_down"},
      {"N.mixer.gate", "ffn_gate_inp"},
      {"N.mixer.gate.e_score_correction_bias", "exp_probs_b.bias"},
      {"N.mixer.shared_experts.up_proj", "ffn_up_shexp"},
      {"N.mixer.shared_experts.down_proj", "ffn_down_shexp"},
      {"N.mixer.fc1_latent_proj", "ffn_latent_down"},
      {"N.mixer.fc2_latent_proj", "ffn_latent_up"},
  });
  static const std::string moe_defaults = std::string(kDefaults).insert(1, kExpertDefaults);
  Family moe{"nemotron_h", "nemotron_h_moe", moe_defaults, formula, gguf_keys<true>, rules};
  Family dense{"nemotron_h", "nemotron_h", kDefaults, formula, gguf_keys<false>, rules};
  moe.serves = has_experts;
  for (Family* family : {&moe, &dense}) {
    family->traits = {.has_one_module_per_layer = true, .slice_period = 1, .is_rendered_by_ollama = true};
    family->mlx.is_known = false;
    family->has_rope = false;
  }
  return {moe, dense};
}

}  // namespace weigh
