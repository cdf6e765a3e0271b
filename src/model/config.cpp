#include "model/config.h"

#include "core/error.h"
#include "core/units.h"
#include "model/family.h"

namespace weigh {
namespace {

// Some architectures give a list where others give a number; those figures count as unknown.
std::uint64_t figure(const JsonNode& node, std::uint64_t limit = UINT32_MAX) {
  if (!node || node.is_array()) return 0;
  if (node.count() > limit) {
    fail("{} is {}, over the limit of {}. Mend the config.", node.where(), node.count(), format_exact(limit));
  }
  return node.count();
}

JsonNode language_part(const JsonNode& root) {
  const JsonNode outer = root["thinker_config"].is_object() ? root["thinker_config"] : root;
  const JsonNode inner =
      outer.first_of({"text_config", "llm_config", "language_config", "decoder", "generator"});
  return inner.is_object() ? inner : outer;
}

}  // namespace

std::uint64_t Config::layers() const {
  return figure(text.first_of({"num_hidden_layers", "n_layer", "num_layers", "n_layers"}), kMaxLayers);
}

std::uint64_t Config::hidden() const {
  return figure(text.first_of({"hidden_size", "n_embd", "d_model", "dim"}));
}

std::uint64_t Config::heads() const {
  return figure(text.first_of({"num_attention_heads", "n_head", "num_heads", "n_heads"}));
}

std::uint64_t Config::kv_heads() const {
  const std::uint64_t stated = figure(text.first_of({"num_key_value_heads", "num_kv_heads", "n_kv_heads"}));
  return stated != 0 ? stated : heads();
}

std::uint64_t Config::head_dim() const {
  const std::uint64_t stated = figure(text["head_dim"]);
  return stated != 0 || heads() == 0 ? stated : hidden() / heads();
}

std::uint64_t Config::context() const {
  const JsonNode stated = text.first_of({"max_position_embeddings", "n_positions", "n_ctx", "max_seq_len"});
  return stated.is_number() && stated.real() < 0 ? 0 : figure(stated);
}

std::uint64_t Config::experts() const {
  return figure(text.first_of({"num_experts", "num_local_experts", "n_routed_experts"}), kMaxExperts);
}

std::uint64_t Config::experts_used() const {
  return figure(text.first_of({"num_experts_per_tok", "experts_per_token", "top_k_experts", "moe_topk"}),
                kMaxExperts);
}

bool Config::tied() const {
  return root["tie_word_embeddings"].flag_or(text["tie_word_embeddings"].flag_or(false));
}

JsonNode Config::rope(std::string_view key) const {
  const JsonNode scaling = text["rope_scaling"];
  const JsonNode inner =
      (scaling.is_object() && !scaling.keys().empty() ? scaling : text["rope_parameters"])[key];
  return inner ? inner : text[key];
}

std::string Config::rope_type() const { return rope("rope_type").text_or(rope("type").text_or("default")); }

Config read_config(const JsonNode& root) {
  Config config{root, language_part(root)};
  config.model_type = config["model_type"].text_or(root["model_type"].text_or(""));
  config.family = find_family(config.model_type);
  if (config.family != nullptr) {
    config.text = config.text.over(JsonNode::parse(config.family->defaults, "the family's defaults"));
  }
  return config;
}

}  // namespace weigh
