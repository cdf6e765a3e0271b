// Granite: Llama's layers with four multipliers, dense, with experts, or with Mamba-2 layers among them.
#include <algorithm>

#include "read/families/common/mamba.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
  "num_attention_heads": 32, "max_position_embeddings": 2048, "rms_norm_eps": 1e-6, "rope_theta": 10000})";

constexpr std::string_view kExpertDefaults = R"("num_local_experts": 8, "num_experts_per_tok": 2, )";

// The interval makes every layer Mamba where the config lists none.
constexpr std::string_view kHybridDefaults = R"(
  "shared_intermediate_size": 1024, "mamba_n_heads": 128, "mamba_n_groups": 1, "mamba_d_state": 256,
  "mamba_d_conv": 4, "mamba_expand": 2, "mamba_conv_bias": true, "full_attention_interval": 1000000, )";

bool is_hybrid(const Config& config) { return config.model_type == "granitemoehybrid"; }

bool has_mamba(const Config& config) {
  return std::ranges::count(architecture_from_config(config).layers, Mixer::kRecurrent,
                            &LayerFigures::mixer) > 0;
}

void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    if (model.layer().mixer == Mixer::kRecurrent) {
      mamba2_layer(model, "mamba", model.flag("mamba_proj_bias"), model.flag("mamba_conv_bias"));
    } else {
      model.attention(model.flag("attention_bias"), model.flag("attention_bias"));
    }
    if (model.layer().has_experts)
      model.experts(model.figure("intermediate_size"), "block_sparse_moe.experts", "block_sparse_moe.router");
    if (is_hybrid(model.config)) {
      const std::uint64_t width = model.figure("shared_intermediate_size");
      model.linear("shared_mlp.input_linear", 2 * width, model.hidden);
      model.linear("shared_mlp.output_linear", model.hidden, width);
    } else if (!model.layer().has_experts) {
      model.gated_mlp("mlp", model.figure("intermediate_size"), model.flag("mlp_bias"));
    }
  });
}

void hybrid_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.count(config.experts() > 0 ? "expert_shared_feed_forward_length" : "feed_forward_length",
             config["shared_intermediate_size"].count());
  // llama.cpp's switch for the rope.
  keys.set("rope.scaling.finetuned",
           MetadataValue::boolean(config["position_embedding_type"].text_or("") == "rope"));
  if (!has_mamba(config)) return;
  keys.require(config["mamba_expand"], {"2"});
  keys.require(config["mamba_n_groups"], {"1"});  // llama.cpp's norm goes by group, and this model's does not
  mamba2_keys(keys);
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require_silu();
  keys.decoder();
  keys.count("rope.dimension_count", config.head_dim());
  keys.rope_scaling();
  keys.real("embedding_scale", config["embedding_multiplier"].real_or(1));
  keys.real("attention.scale", config["attention_multiplier"].real_or(1));
  keys.real("residual_scale", config["residual_multiplier"].real_or(1));
  keys.real("logit_scale", config["logits_scaling"].real_or(1));
  if (config.experts() > 0) keys.experts(config["intermediate_size"].count());
  if (is_hybrid(config)) hybrid_keys(keys);
}

template <std::uint64_t kHalf>
void take_half(const Config& /*config*/, View& view) {
  Piece& piece = view.pieces.front();
  piece.rows = view.shape.front() /= 2;
  piece.first_row = kHalf * piece.rows;
}

// The shared MLP is the only one in a model without experts.
TensorRules rules(bool with_experts) {
  return with_llama_rules({
      {"N.block_sparse_moe.router", "ffn_gate_inp"},
      {"N.shared_mlp.input_linear", with_experts ? "ffn_gate_shexp" : "ffn_gate", take_half<0>},
      {"N.shared_mlp.input_linear", with_experts ? "ffn_up_shexp" : "ffn_up", take_half<1>},
      {"N.shared_mlp.output_linear", with_experts ? "ffn_down_shexp" : "ffn_down"},
      {"N.mamba.in_proj", "ssm_in"},
      {"N.mamba.conv1d", "ssm_conv1d", flatten_kernel},
      {"N.mamba.dt_bias", "ssm_dt.bias"},
      {"N.mamba.A_log", "ssm_a", decay_for_each_head},
      {"N.mamba.D", "ssm_d", row_for_each_head},
      {"N.mamba.norm", "ssm_norm", row_for_each_group},
      {"N.mamba.out_proj", "ssm_out"},
  });
}

template <bool kHasMamba, bool kHasExperts>
Family hybrid(std::string_view architecture, std::string_view defaults) {
  Family family{"granitemoehybrid", architecture, defaults, formula, gguf_keys, rules(kHasExperts)};
  family.serves = [](const Config& config) {
    return has_mamba(config) == kHasMamba && (config.experts() > 0) == kHasExperts;
  };
  return family;
}

}  // namespace

std::vector<Family> granite_families() {
  static const std::string moe_defaults = std::string(kDefaults).insert(1, kExpertDefaults);
  static const std::string hybrid_defaults = std::string(moe_defaults).insert(1, kHybridDefaults);
  std::vector<Family> families = {
      {"granite", "granite", kDefaults, formula, gguf_keys, rules(/*with_experts=*/false)},
      {"granitemoe", "granitemoe", moe_defaults, formula, gguf_keys, rules(/*with_experts=*/true)},
      hybrid<true, true>("granitehybrid", hybrid_defaults),
      hybrid<true, false>("granitehybrid", hybrid_defaults),
      hybrid<false, true>("granitemoe", hybrid_defaults),
      hybrid<false, false>("granite", hybrid_defaults)};
  for (Family& family : families) {
    family.traits.slice_period = 1;
    family.folder.takes_separate_experts = false;
    family.folder.takes_folded_scales = family.mlx.is_known = family.model_type == "granite";
  }
  return families;
}

}  // namespace weigh
