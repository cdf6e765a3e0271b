#include "model/gguf_keys.h"

#include <algorithm>

#include "core/error.h"
#include "model/family.h"

namespace weigh {

void GgufKeys::set(std::string_view key, MetadataValue value) {
  metadata_.set(fmt::format("{}.{}", config.family->gguf_architecture, key), std::move(value));
}

void GgufKeys::count(std::string_view key, std::uint64_t value) {
  if (value > UINT32_MAX) fail("GGUF's {} cannot hold {}. Mend {}.", key, value, config.text.where());
  set(key, MetadataValue::u32(static_cast<std::uint32_t>(value)));
}

void GgufKeys::real(std::string_view key, double value) { set(key, MetadataValue::f32(value)); }

void GgufKeys::dimensions(std::uint64_t feed_forward_length) {
  count("block_count", config.layers());
  count("context_length", config.context());
  count("embedding_length", config.hidden());
  count("feed_forward_length", feed_forward_length);
  count("attention.head_count", config.heads());
  count("attention.head_count_kv", config.kv_heads());
}

void GgufKeys::decoder() {
  dimensions(config["intermediate_size"].count());
  count("attention.key_length", config.head_dim());
  count("attention.value_length", config.head_dim());
  real("attention.layer_norm_rms_epsilon", config["rms_norm_eps"].real());
  real("rope.freq_base", config.rope("rope_theta").real());
}

void GgufKeys::rope_scaling() {
  const std::string type = config.rope_type();
  if (type == "default") return;
  require(config.rope("rope_type") ? config.rope("rope_type") : config.rope("type"),
          {R"("linear")", R"("yarn")"});
  set("rope.scaling.type", MetadataValue::string(type));
  real("rope.scaling.factor", config.rope("factor").real());
  if (type != "yarn") return;
  count("rope.scaling.original_context_length",
        config.rope("original_max_position_embeddings").count_or(config.context()));
  if (const JsonNode beta = config.rope("beta_fast")) real("rope.scaling.yarn_beta_fast", beta.real());
  if (const JsonNode beta = config.rope("beta_slow")) real("rope.scaling.yarn_beta_slow", beta.real());
  require(config.rope("attention_factor"), {});
}

void GgufKeys::require(const JsonNode& setting, std::initializer_list<std::string_view> allowed) const {
  if (!setting || std::ranges::count(allowed, setting.dump()) > 0) return;
  fail(
      "{} is {:.60}, which llama.cpp's {} architecture cannot express; the file would load and give wrong "
      "results. "
      "Run this model with transformers or vLLM.",
      setting.where(), setting.dump(), config.family->gguf_architecture);
}

}  // namespace weigh
