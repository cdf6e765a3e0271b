// Jamba: Mamba layers with attention among them, and experts in every other layer. It has no rope.
#include "base/core/sizes.h"
#include "read/families/common/mamba.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 65536, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 262144, "rms_norm_eps": 1e-6,
  "num_experts": 16, "num_experts_per_tok": 2, "expert_layer_period": 2, "expert_layer_offset": 1,
  "attn_layer_period": 8, "attn_layer_offset": 4, "mamba_d_state": 16, "mamba_d_conv": 4, "mamba_expand": 2,
  "mamba_conv_bias": true})";

std::uint64_t time_step_rank(const Config& config) {
  const JsonNode stated = config["mamba_dt_rank"];
  return stated.is_number() ? figure_or_zero(stated) : ceil_div(config.hidden(), 16);
}

void mamba(Formula& model) {
  const MambaSizes sizes = mamba_sizes(model.config);
  const std::uint64_t rank = time_step_rank(model.config);
  model.linear("mamba.in_proj", 2 * sizes.inner, model.hidden, model.flag("mamba_proj_bias"));
  mamba_convolution(model, "mamba", sizes.inner, model.flag("mamba_conv_bias"));
  model.linear("mamba.x_proj", rank + 2 * sizes.state, sizes.inner);
  model.linear("mamba.dt_proj", sizes.inner, rank, /*has_bias=*/true);
  model.norm("mamba.dt_layernorm", rank);
  model.norm("mamba.b_layernorm", sizes.state);
  model.norm("mamba.c_layernorm", sizes.state);
  model.tensor("mamba.A_log", {sizes.inner, sizes.state});
  model.tensor("mamba.D", {sizes.inner});
  model.linear("mamba.out_proj", model.hidden, sizes.inner, model.flag("mamba_proj_bias"));
}

void formula(Formula& model) {
  const std::uint64_t width = model.figure("intermediate_size");
  const auto layer = [&](std::uint64_t) {
    model.norm("input_layernorm", model.hidden);
    if (model.layer().mixer == Mixer::kRecurrent) {
      mamba(model);
    } else {
      model.attention(/*has_qkv_bias=*/false, /*has_output_bias=*/false);
    }
    model.norm("pre_ff_layernorm", model.hidden);
    if (!model.layer().has_experts) return model.gated_mlp("feed_forward", width);
    model.experts(width, "feed_forward.experts", "feed_forward.router");
  };
  model.decoder(layer, "model.final_layernorm");
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require_silu();
  keys.require(config["mamba_expand"], {"2"});
  keys.require_heads_of_hidden_width();
  keys.decoder();
  keys.ignore_windows();
  mamba_keys(keys, time_step_rank(config));
  if (config.experts() > 1) keys.scattered_experts(config["intermediate_size"].count());
}

}  // namespace

std::vector<Family> jamba_families() {
  const TensorRules rules = with_usual_rules({
      {"final_layernorm", "output_norm"},
      {"N.mamba.in_proj", "ssm_in"},
      {"N.mamba.conv1d", "ssm_conv1d", flatten_kernel},
      {"N.mamba.x_proj", "ssm_x"},
      {"N.mamba.dt_proj", "ssm_dt"},
      {"N.mamba.dt_layernorm", "ssm_dt_norm"},
      {"N.mamba.b_layernorm", "ssm_b_norm"},
      {"N.mamba.c_layernorm", "ssm_c_norm"},
      {"N.mamba.A_log", "ssm_a", decay_from_log},
      {"N.mamba.D", "ssm_d"},
      {"N.mamba.out_proj", "ssm_out"},
      {"N.pre_ff_layernorm", "ffn_norm"},
  });
  Family family{"jamba", "jamba", kDefaults, formula, gguf_keys, rules};
  family.traits = {.window_period = kAlwaysSlides,
                   .llama_cpp_ignores_window = true,
                   .slice_period = 1,
                   .gguf_hides_expert_layers = true};
  family.mlx.is_known = false;
  family.has_rope = false;
  return {family};
}

}  // namespace weigh
