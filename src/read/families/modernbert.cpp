// ModernBERT: rope, a gated MLP, and windows in all but the first layer of each period.
#include "read/families/common/encoders.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 50368, "hidden_size": 768, "intermediate_size": 1152, "num_hidden_layers": 22,
  "num_attention_heads": 12, "max_position_embeddings": 8192, "norm_eps": 1e-5, "local_attention": 128,
  "global_attn_every_n_layers": 3, "global_rope_theta": 160000, "local_rope_theta": 10000,
  "classifier_pooling": "cls", "tie_word_embeddings": true})";

void formula(Formula& model) {
  const std::uint64_t hidden = model.hidden;
  const auto norm = [&](std::string_view module) {
    model.flag("norm_bias") ? model.norm_with_bias(module, hidden) : model.norm(module, hidden);
  };
  model.linear("model.embeddings.tok_embeddings", model.figure("vocab_size"), hidden);
  norm("model.embeddings.norm");
  model.each_layer("model.layers", [&](std::uint64_t layer) {
    if (layer > 0) norm("attn_norm");
    model.linear("attn.Wqkv", 3 * hidden, hidden, model.flag("attention_bias"));
    model.linear("attn.Wo", hidden, hidden, model.flag("attention_bias"));
    norm("mlp_norm");
    model.linear("mlp.Wi", 2 * model.figure("intermediate_size"), hidden, model.flag("mlp_bias"));
    model.linear("mlp.Wo", hidden, model.figure("intermediate_size"), model.flag("mlp_bias"));
  });
  norm("model.final_norm");
  masked_word_heads(model);
  if (model.config.labels().empty()) return;
  model.linear("head.dense", hidden, hidden, model.flag("classifier_bias"));
  norm("head.norm");
  model.linear("classifier", model.config.labels().size(), hidden, /*has_bias=*/true);
}

std::uint64_t period_of(GgufKeys& keys) {
  const JsonNode listed = keys.config["layer_types"];
  const std::vector<JsonNode> types = listed.items();
  if (types.empty()) {
    const JsonNode stated = keys.config["global_attn_every_n_layers"];
    if (stated.count() == 0) keys.refuse(stated);
    return stated.count();
  }
  std::uint64_t period = 1;
  while (period < types.size() && types[period].text() != "full_attention") ++period;
  for (std::size_t layer = 0; layer < types.size(); ++layer) {
    if ((types[layer].text() == "full_attention") != (layer % period == 0)) keys.refuse(listed);
  }
  return period;
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require_off({"norm_bias", "attention_bias", "mlp_bias"});
  keys.require(config["hidden_activation"], {R"("gelu")", R"("gelu_pytorch_tanh")"});
  keys.require(config.rope("rope_type"), {R"("default")"});
  keys.require(config["rope_parameters"]["sliding_attention"]["rope_type"], {R"("default")"});
  encoder_keys(keys, config["intermediate_size"].count(), config["norm_eps"].real());
  const auto base = [&](const char* kind, const char* older_key) {
    return config["rope_parameters"][kind]["rope_theta"].real_or(
        config[older_key].real_or(config["global_rope_theta"].real()));
  };
  keys.real("rope.freq_base", base("full_attention", "global_rope_theta"));
  keys.real("rope.freq_base_swa", base("sliding_attention", "local_rope_theta"));
  keys.count("attention.sliding_window", config["local_attention"].count());
  keys.count("attention.sliding_window_pattern", period_of(keys));
  if (config.labels().empty()) return;
  keys.require_off({"classifier_bias"});
  keys.require(config["classifier_pooling"], {R"("mean")", R"("cls")"});
  if (config["classifier_pooling"].text_or("mean") == "cls") {
    constexpr std::uint64_t kFirstToken = 2;
    keys.count("classifier.pooling_type", kFirstToken);
  }
  keys.require(config["classifier_activation"], {R"("gelu")"});
}

}  // namespace

std::vector<Family> modernbert_families() {
  const TensorRules rules = {
      {"embeddings.tok_embeddings", "token_embd"},
      {"embeddings.norm", "token_embd_norm"},
      {"final_norm", "output_norm"},
      {"N.attn_norm", "attn_norm"},
      {"N.attn.Wqkv", "attn_qkv"},
      {"N.attn.Wo", "attn_output"},
      {"N.mlp_norm", "ffn_norm"},
      {"N.mlp.Wi", "ffn_up"},
      {"N.mlp.Wo", "ffn_down"},
      {"head.dense", "cls"},
      {"head.norm", "cls.norm"},
      {"classifier", "cls.output"},
  };
  Family family = encoder_family({"modernbert", "modern-bert", kDefaults, formula, gguf_keys, rules});
  family.traits.window_period = 3;
  family.folder.unloadable_targets = "int8 int4";
  family.serves = [](const Config& config) {
    return embeds_or_classifies(config) && !config.root["auto_map"];
  };
  return {family};
}

}  // namespace weigh
