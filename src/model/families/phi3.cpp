// Phi-3, Phi-3.5 and Phi-4.
#include "model/family.h"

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

}  // namespace

std::vector<Family> phi3_families() { return {{"phi3", "phi3", kDefaults, formula}}; }

}  // namespace weigh
