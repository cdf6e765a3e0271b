// GPT-2.
#include <fmt/format.h>

#include <utility>

#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 50257, "n_positions": 1024, "n_embd": 768, "n_layer": 12, "n_head": 12,
  "layer_norm_epsilon": 1e-5, "tie_word_embeddings": true})";

std::uint64_t mlp_width(const Config& config) { return config["n_inner"].count_or(4 * config.hidden()); }

void formula(Formula& model) {
  const std::uint64_t hidden = model.hidden;
  const auto with_bias = [&](const std::string& module, Shape shape) {
    model.tensor(module + ".bias", {shape.back()});
    if (model.config.form.by_mlx) std::swap(shape.front(), shape.back());
    model.tensor(module + ".weight", std::move(shape));
  };
  model.linear("wte", model.figure("vocab_size"), hidden);
  model.linear("wpe", model.config.context(), hidden);
  model.each_layer("h", [&](std::uint64_t) {
    with_bias("ln_1", {hidden});
    with_bias("attn.c_attn", {hidden, 3 * hidden});
    with_bias("attn.c_proj", {hidden, hidden});
    with_bias("ln_2", {hidden});
    with_bias("mlp.c_fc", {hidden, mlp_width(model.config)});
    with_bias("mlp.c_proj", {mlp_width(model.config), hidden});
  });
  with_bias("ln_f", {hidden});
  if (!model.config.tied()) model.linear("lm_head", model.figure("vocab_size"), hidden);
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require(config["activation_function"], {R"("gelu_new")", R"("gelu_pytorch_tanh")", R"("gelu_fast")"});
  keys.require(config["scale_attn_weights"], {"true"});
  keys.require(config["scale_attn_by_inverse_layer_idx"], {"false"});
  keys.dimensions(mlp_width(config));
  keys.count("attention.head_count_kv", config.heads());
  keys.real("attention.layer_norm_epsilon", config["layer_norm_epsilon"].real());
}

// GPT-2 stores its matrices as [inputs, outputs]; MLX has turned them already.
void transpose(const Config& config, View& view) {
  if (view.shape.size() != 2 || config.form.by_mlx) return;
  view.transposed = true;
  std::swap(view.shape[0], view.shape[1]);
}

std::string mlx_config_keys(const Config& config) {
  return fmt::format(R"({{"n_ctx": {}}})", config.context());
}

}  // namespace

std::vector<Family> gpt2_families() {
  const TensorRules rules = {
      {"wte", "token_embd"},
      {"wpe", "position_embd"},
      {"ln_f", "output_norm"},
      {"lm_head", "output"},
      {"N.ln_1", "attn_norm"},
      {"N.attn.c_attn", "attn_qkv", transpose},
      {"N.attn.c_proj", "attn_output", transpose},
      {"N.ln_2", "ffn_norm"},
      {"N.mlp.c_fc", "ffn_up", transpose},
      {"N.mlp.c_proj", "ffn_down", transpose},
  };
  Family family{"gpt2", "gpt2", kDefaults, formula, gguf_keys, rules};
  family.traits = {.slice_period = 1, .pre_tokenizer = "gpt-2"};
  family.folder = {.transposed_matrices = ".c_", .prefix = "transformer."};
  family.mlx.config_keys = mlx_config_keys;
  family.mlx.tying = Tying::kAlways;
  return {family};
}

}  // namespace weigh
