// Nomic's BERT, with rope and a gated MLP, under the names of its releases.
#include "read/families/common/encoders.h"

namespace weigh {
namespace {

// The releases call these n_embd and so on, which defaults would hide.
constexpr std::string_view kDefaults = R"({"vocab_size": 30528, "type_vocab_size": 2})";

std::uint64_t mlp_width(const Config& config) {
  return config.text.first_of({"intermediate_size", "n_inner"}).count_or(4 * config.hidden());
}

// Its other forms have biases or experts.
bool is_gated(const Config& config) {
  return embeds_or_classifies(config) && config.labels().empty() && config.experts() == 0 &&
         config["activation_function"].text_or("swiglu") == "swiglu" &&
         !flag_or(config["qkv_proj_bias"], /*fallback=*/false);
}

void formula(Formula& model) {
  const std::uint64_t hidden = model.hidden;
  model.linear("embeddings.word_embeddings", model.figure("vocab_size"), hidden);
  model.linear("embeddings.token_type_embeddings", model.figure("type_vocab_size"), hidden);
  model.norm_with_bias("emb_ln", hidden);
  model.each_layer("encoder.layers", [&](std::uint64_t) {
    model.linear("attn.Wqkv", 3 * hidden, hidden);
    model.linear("attn.out_proj", hidden, hidden);
    model.linear("mlp.fc11", mlp_width(model.config), hidden);
    model.linear("mlp.fc12", mlp_width(model.config), hidden);
    model.linear("mlp.fc2", hidden, mlp_width(model.config));
    model.norm_with_bias("norm1", hidden);
    model.norm_with_bias("norm2", hidden);
  });
  masked_word_heads(model);
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require_silu();
  keys.require_off({"causal", "prenorm", "rotary_emb_interleaved", "use_rms_norm", "parallel_block"});
  keys.require(config["rotary_emb_scale_base"], {});
  if (config["rotary_emb_fraction"].real_or(1) != 1) keys.refuse(config["rotary_emb_fraction"]);
  keys.require(config.rope("rope_type"), {R"("default")", R"("dynamic")"});
  encoder_keys(keys, mlp_width(config),
               config.text.first_of({"layer_norm_eps", "layer_norm_epsilon"}).real_or(1e-12));
  // Beyond what it was trained for, the original stretches its rope as it goes.
  keys.count("context_length", std::min(config["max_trained_positions"].count_or(2048),
                                        config.stated_context() > 0 ? config.stated_context() : 2048));
  keys.real("rope.freq_base", config.rope("rope_theta").real_or(config["rotary_emb_base"].real_or(1000)));
}

}  // namespace

std::vector<Family> nomic_bert_families() {
  const TensorRules rules = {
      {"embeddings.word_embeddings", "token_embd"},
      {"embeddings.token_type_embeddings", "token_types"},
      {"emb_ln", "token_embd_norm"},
      {"N.attn.Wqkv", "attn_qkv"},
      {"N.attn.out_proj", "attn_output"},
      {"N.mlp.fc11", "ffn_up"},
      {"N.mlp.fc12", "ffn_gate"},
      {"N.mlp.fc2", "ffn_down"},
      {"N.norm1", "attn_output_norm"},
      {"N.norm2", "layer_output_norm"},
  };
  Family family = encoder_family({"nomic_bert", "nomic-bert", kDefaults, formula, gguf_keys, rules});
  family.serves = is_gated;
  family.folder.unloadable_targets = "*";
  return {family};
}

}  // namespace weigh
