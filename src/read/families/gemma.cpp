// Gemma 2, Gemma 3 and EmbeddingGemma, and the traits of their offshoots.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "read/families/common/encoders.h"
#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kGemma2Defaults = R"({
  "vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
  "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 8192,
  "rms_norm_eps": 1e-6, "rope_theta": 10000, "tie_word_embeddings": true, "query_pre_attn_scalar": 256,
  "sliding_window": 4096, "sliding_window_pattern": 2,
  "attn_logit_softcapping": 50, "final_logit_softcapping": 30})";

constexpr std::string_view kGemma3Defaults = R"({
  "vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
  "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 131072,
  "rms_norm_eps": 1e-6, "rope_theta": 1e6, "rope_local_base_freq": 10000, "tie_word_embeddings": true,
  "query_pre_attn_scalar": 256, "sliding_window": 4096, "sliding_window_pattern": 6})";

template <bool kHasHeadNorms>
void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.norm("pre_feedforward_layernorm", model.hidden);
    model.norm("post_feedforward_layernorm", model.hidden);
    model.attention(model.flag("attention_bias"), model.flag("attention_bias"));
    if (kHasHeadNorms) model.head_norms();
    model.gated_mlp("mlp", model.figure("intermediate_size"));
  });
}

// llama.cpp scales queries by the head's width, except in the 27B models, which it tells by their depth.
void shared_keys(GgufKeys& keys, std::uint64_t layers_of_27b) {
  const Config& config = keys.config;
  const std::uint64_t scalar =
      config.layers() == layers_of_27b ? config.hidden() / config.heads() : config.head_dim();
  if (config["query_pre_attn_scalar"].real() != static_cast<double>(scalar))
    keys.refuse(config["query_pre_attn_scalar"]);
  keys.require(config["hidden_activation"], {R"("gelu_pytorch_tanh")"});
  keys.require(config["attention_bias"], {"false"});
  keys.decoder();
  keys.rope_scaling();
  keys.count("attention.sliding_window", config["sliding_window"].count());
  keys.count("attention.sliding_window_pattern", keys.full_attention_period(Mixer::kSliding));
}

void gemma2_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  if (!config.tied()) keys.refuse(config["tie_word_embeddings"]);
  keys.require_off({"use_bidirectional_attention"});
  shared_keys(keys, 46);
  for (const char* key : {"attn_logit_softcapping", "final_logit_softcapping"}) {
    if (!config[key]) keys.refuse(config[key]);
    keys.real(key, config[key].real());
  }
}

bool is_causal(const Config& config) {
  return !flag_or(config["use_bidirectional_attention"], /*fallback=*/false);
}

void gemma3_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  const JsonNode local = config["rope_parameters"]["sliding_attention"];
  shared_keys(keys, is_causal(config) ? 62 : 0);
  keys.require(local["rope_type"], {R"("default")"});
  keys.real("rope.freq_base_swa", local["rope_theta"].real_or(config["rope_local_base_freq"].real()));
  if (const JsonNode cap = config["final_logit_softcapping"])
    keys.real("final_logit_softcapping", cap.real());
  if (!is_causal(config)) keys.set("attention.causal", MetadataValue::boolean(false));
}

// transformers 5 saves the rope of each kind of layer, and the kind of each layer, where mlx-lm does not
// look.
std::string gemma3_mlx_keys(const Config& config) {
  const JsonNode ropes = config["rope_parameters"];
  const std::vector<LayerFigures> layers = architecture_from_config(config).layers;
  return fmt::format(
      R"({{"rope_theta": {}, "rope_local_base_freq": {}, "rope_scaling": {}, "sliding_window_pattern": {}}})",
      config.rope("rope_theta").real(),
      ropes["sliding_attention"]["rope_theta"].real_or(config["rope_local_base_freq"].real()),
      config.rope_type() == "default" ? "null" : ropes["full_attention"].dump(),
      std::ranges::find(layers, Mixer::kFull, &LayerFigures::mixer) - layers.begin() + 1);
}

std::string gemma2_mlx_keys(const Config& config) {
  return fmt::format(R"({{"query_pre_attn_scalar": {}}})", config["query_pre_attn_scalar"].real());
}

// At 62 layers llama.cpp scales attention by the hidden width for each head, not by the head's own length.
double gemma3_query_scale(Metadata& keys) {
  if (keys.count_or("gemma3.block_count", 0) != 62) return 1;
  const std::uint64_t width = keys.count_or("gemma3.embedding_length", 1) /
                              std::max<std::uint64_t>(keys.count_or("gemma3.attention.head_count", 1), 1);
  return std::sqrt(static_cast<double>(keys.count_or("gemma3.attention.key_length", width)) /
                   static_cast<double>(width));
}

}  // namespace

std::vector<Family> gemma_families() {
  const TensorRules rules = with_usual_rules({
      {"norm", "output_norm", add_one},
      {"N.input_layernorm", "attn_norm", add_one},
      {"N.post_attention_layernorm", "post_attention_norm", add_one},
      {"N.pre_feedforward_layernorm", "ffn_norm", add_one},
      {"N.post_feedforward_layernorm", "post_ffw_norm", add_one},
      {"N.self_attn.q_norm", "attn_q_norm", add_one},
      {"N.self_attn.k_norm", "attn_k_norm", add_one},
  });
  Family gemma2{"gemma2", "gemma2", kGemma2Defaults, formula<false>, gemma2_keys, rules};
  Family gemma3{"gemma3_text", "gemma3", kGemma3Defaults, formula<true>, gemma3_keys, rules};
  // The first conversions of Gemma 2 left its window out.
  gemma2.traits = {.window_period = 2, .gguf_window = 4096, .slice_period = 1, .unsliced_depth = 46};
  gemma3.traits = {.window_period = 6, .slice_period = 1, .spell_out_depth = gemma3_query_scale};
  gemma2.folder = gemma3.folder = {.takes_folded_scales = true, .norm_offset = 1, .overflows_float16 = true};
  gemma2.mlx = {.config_keys = gemma2_mlx_keys, .rope_types = {}, .own_settings = {"query_pre_attn_scalar"}};
  gemma3.mlx = {
      .config_keys = gemma3_mlx_keys, .own_settings = {"query_pre_attn_scalar"}, .vlm_needs_head = true};
  gemma3.serves = is_causal;
  Family embedder =
      encoder_family({"gemma3_text", "gemma-embedding", kGemma3Defaults, formula<true>, gemma3_keys, rules});
  embedder.traits.window_period = 6;
  embedder.folder = gemma3.folder;
  embedder.serves = nullptr;
  return {gemma2,
          gemma3,
          {.model_type = "gemma3n_text", .gguf_architecture = "gemma3n", .traits = {.window_period = 5}},
          embedder};
}

}  // namespace weigh
