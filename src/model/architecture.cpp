#include "model/architecture.h"

#include "core/error.h"
#include "core/units.h"

namespace weigh {
namespace {

Mixer mixer_from_name(std::string_view name) {
  if (name == "full_attention" || name == "attention") return Mixer::kFull;
  if (name == "sliding_attention") return Mixer::kSliding;
  if (name == "linear_attention" || name == "mamba") return Mixer::kRecurrent;
  return Mixer::kUnknown;
}

bool closes_period(std::uint64_t layer, std::uint64_t period) {
  return period == 0 || (layer + 1) % period == 0;
}

Mixer config_mixer(const Config& config, const std::vector<JsonNode>& layer_types, std::uint64_t layer) {
  if (config["kv_lora_rank"]) return Mixer::kLatent;
  if (layer < layer_types.size()) return mixer_from_name(layer_types[layer].text());
  if (!closes_period(layer, config["full_attention_interval"].count_or(0))) return Mixer::kRecurrent;
  return config.heads() == 0 ? Mixer::kUnknown : Mixer::kFull;
}

}  // namespace

std::string_view mixer_name(Mixer mixer) {
  switch (mixer) {
    case Mixer::kFull:
      return "full attention";
    case Mixer::kSliding:
      return "sliding attention";
    case Mixer::kLatent:
      return "latent attention";
    case Mixer::kRecurrent:
      return "linear attention";
    case Mixer::kUnknown:
      break;
  }
  return "unknown";
}

Architecture architecture_from_config(const Config& config) {
  Architecture architecture{config.model_type, config.hidden(),  config["vocab_size"].count_or(0),
                            config.context(),  config.experts(), config.experts_used()};
  const std::vector<JsonNode> layer_types = config["layer_types"].items();
  for (std::uint64_t layer = 0; layer < config.layers(); ++layer) {
    const Mixer mixer = config_mixer(config, layer_types, layer);
    architecture.layers.push_back({mixer, config.heads(), config.kv_heads(), config.head_dim(),
                                   config.head_dim(),
                                   mixer == Mixer::kSliding ? config["sliding_window"].count_or(0) : 0});
  }
  return architecture;
}

Architecture architecture_from_gguf(const Metadata& metadata) {
  Architecture architecture{metadata.text_or("general.architecture", "")};
  const auto figure = [&](std::string_view key, std::uint64_t fallback = 0, std::uint64_t layer = 0) {
    return metadata.count_or(fmt::format("{}.{}", architecture.name, key), fallback, layer);
  };
  const MetadataValue* tokens = metadata.find("tokenizer.ggml.tokens");
  architecture.hidden = figure("embedding_length");
  architecture.vocabulary = figure("vocab_size", tokens != nullptr ? tokens->count : 0);
  architecture.context = figure("context_length");
  architecture.experts = figure("expert_count");
  architecture.experts_used = figure("expert_used_count");

  const std::uint64_t blocks = figure("block_count");
  if (blocks > kMaxLayers || architecture.experts > kMaxExperts) {
    fail("the GGUF claims {} layers and {} experts; the limits are {} and {}. Check that it is intact.",
         blocks, architecture.experts, format_exact(kMaxLayers), format_exact(kMaxExperts));
  }
  for (std::uint64_t layer = 0; layer + std::min(blocks, figure("nextn_predict_layers")) < blocks; ++layer) {
    const std::uint64_t heads = figure("attention.head_count", 0, layer);
    const std::uint64_t kv_heads = figure("attention.head_count_kv", heads, layer);
    const std::uint64_t head_dim = heads == 0 ? 0 : architecture.hidden / heads;
    Mixer mixer = kv_heads == 0 ? Mixer::kUnknown : Mixer::kFull;
    if (figure("attention.kv_lora_rank") != 0) mixer = Mixer::kLatent;
    if (!closes_period(layer, figure("full_attention_interval"))) mixer = Mixer::kRecurrent;
    architecture.layers.push_back({mixer, heads, kv_heads, figure("attention.key_length", head_dim),
                                   figure("attention.value_length", head_dim)});
  }
  return architecture;
}

}  // namespace weigh
