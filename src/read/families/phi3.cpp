// Phi-3, Phi-3.5 and Phi-4.
#include <cmath>

#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192, "num_hidden_layers": 32,
  "num_attention_heads": 32, "max_position_embeddings": 4096, "original_max_position_embeddings": 4096,
  "rms_norm_eps": 1e-5, "rope_theta": 10000})";

void formula(Formula& model) {
  const std::uint64_t width = model.figure("intermediate_size");
  model.decoder([&](std::uint64_t) {
    const LayerFigures& layer = model.layer();
    model.layer_norms();
    model.linear("self_attn.qkv_proj", (layer.heads + 2 * layer.kv_heads) * layer.key_length, model.hidden);
    model.linear("self_attn.o_proj", model.hidden, layer.heads * layer.key_length);
    model.linear("mlp.gate_up_proj", 2 * width, model.hidden);
    model.linear("mlp.down_proj", model.hidden, width);
  });
}

bool has_long_rope(const Config& config) {
  return config.rope_type() == "longrope" || config.rope_type() == "su";
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  const std::uint64_t original = config["original_max_position_embeddings"].count();
  keys.require_silu();
  keys.decoder();
  keys.ignore_windows();
  keys.count("attention.sliding_window", 0);
  keys.count("rope.dimension_count", keys.rotated_width());
  if (!has_long_rope(config)) {
    keys.rope_scaling();
    return;
  }
  keys.count("rope.scaling.original_context_length", original);
  const double stretch =
      config.rope("factor").real_or(static_cast<double>(config.context()) / static_cast<double>(original));
  const double usual = stretch <= 1 ? 1 : std::sqrt(1 + std::log(stretch) / std::log(original));
  keys.real("rope.scaling.attn_factor", config.rope("attention_factor").real_or(usual));
  for (const char* key : {"long_factor", "short_factor"}) {
    if (config.rope(key).items().size() != keys.rotated_width() / 2) keys.refuse(config.rope(key));
  }
}

std::vector<NamedView> rope_factors(const Config& config) {
  std::vector<NamedView> tensors;
  if (!has_long_rope(config)) return tensors;
  for (const std::string length : {"long", "short"}) {
    View view;
    for (const JsonNode& factor : config.rope(length + "_factor").items())
      view.constants.push_back(static_cast<float>(factor.real()));
    view.shape = {view.constants.size()};
    tensors.push_back({"rope_factors_" + length + ".weight", std::move(view)});
  }
  return tensors;
}

}  // namespace

std::vector<Family> phi3_families() {
  const TensorRules rules =
      with_usual_rules({{"N.self_attn.qkv_proj", "attn_qkv"}, {"N.mlp.gate_up_proj", "ffn_up"}});
  Family family{"phi3", "phi3", kDefaults, formula, gguf_keys, rules, rope_factors};
  family.traits = {.window_period = kAlwaysSlides,
                   .llama_cpp_ignores_window = true,
                   .outgrows_rotated_graph = true,
                   .slice_period = 1};
  family.folder.takes_folded_scales = true;
  family.mlx.rope_types = {"longrope", "su"};
  return {family};
}

}  // namespace weigh
