// BERT, the RoBERTas, whose positions start after the padding's, and DistilBERT.
#include "read/families/common/encoders.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 30522, "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12,
  "num_attention_heads": 12, "max_position_embeddings": 512, "type_vocab_size": 2, "layer_norm_eps": 1e-12})";

constexpr std::string_view kDistilledDefaults = R"({
  "vocab_size": 30522, "dim": 768, "hidden_dim": 3072, "n_layers": 6, "n_heads": 12,
  "max_position_embeddings": 512})";

bool is_roberta(const Config& config) {
  return config.model_type != "bert" && config.model_type != "distilbert";
}

std::uint64_t skipped_positions(const Config& config) {
  return is_roberta(config) ? std::min(config["pad_token_id"].count_or(1), kMaxFigure) + 1 : 0;
}

// Models with code of their own reuse these types for other layers.
bool is_plain(const Config& config) {
  const JsonNode positions = config["position_embedding_type"];
  return embeds_or_classifies(config) && !config.root["auto_map"] &&
         (!positions || positions.dump() == R"("absolute")");
}

void embeddings(Formula& model) {
  model.linear("embeddings.word_embeddings", model.figure("vocab_size"), model.hidden);
  model.linear("embeddings.position_embeddings", model.figure("max_position_embeddings"), model.hidden);
  model.norm_with_bias("embeddings.LayerNorm", model.hidden);
}

void head(Formula& model, std::string_view dense, std::string_view output) {
  masked_word_heads(model);
  const std::size_t labels = model.config.labels().size();
  if (labels == 0) return;
  model.linear(dense, model.hidden, model.hidden, /*has_bias=*/true);
  model.linear(output, labels, model.hidden, /*has_bias=*/true);
}

void formula(Formula& model) {
  const std::uint64_t hidden = model.hidden;
  embeddings(model);
  model.linear("embeddings.token_type_embeddings", model.figure("type_vocab_size"), hidden);
  model.each_layer("encoder.layer", [&](std::uint64_t) {
    for (const char* module :
         {"attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense"})
      model.linear(module, hidden, hidden, /*has_bias=*/true);
    model.norm_with_bias("attention.output.LayerNorm", hidden);
    model.linear("intermediate.dense", model.figure("intermediate_size"), hidden, /*has_bias=*/true);
    model.linear("output.dense", hidden, model.figure("intermediate_size"), /*has_bias=*/true);
    model.norm_with_bias("output.LayerNorm", hidden);
  });
  if (is_roberta(model.config)) return head(model, "classifier.dense", "classifier.out_proj");
  head(model, "pooler.dense", "classifier");
}

void distilled_formula(Formula& model) {
  const std::uint64_t hidden = model.hidden;
  embeddings(model);
  model.each_layer("transformer.layer", [&](std::uint64_t) {
    for (const char* module : {"attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"})
      model.linear(module, hidden, hidden, /*has_bias=*/true);
    model.norm_with_bias("sa_layer_norm", hidden);
    model.linear("ffn.lin1", model.figure("hidden_dim"), hidden, /*has_bias=*/true);
    model.linear("ffn.lin2", hidden, model.figure("hidden_dim"), /*has_bias=*/true);
    model.norm_with_bias("output_layer_norm", hidden);
  });
  head(model, "pre_classifier", "classifier");
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  keys.require(config.text.first_of({"hidden_act", "activation"}),
               {R"("gelu")", R"("gelu_new")", R"("gelu_pytorch_tanh")"});
  encoder_keys(keys, config.text.first_of({"intermediate_size", "hidden_dim"}).count(),
               config["layer_norm_eps"].real_or(1e-12));
  if (skipped_positions(config) >= config.stated_context()) keys.refuse(config["pad_token_id"]);
  keys.count("context_length", config.stated_context() - skipped_positions(config));
}

void distilled_keys(GgufKeys& keys) {
  // Its classifier has a ReLU where llama.cpp's has a tanh.
  if (!keys.config.labels().empty()) keys.refuse(keys.config.root["architectures"]);
  gguf_keys(keys);
}

void skip_positions(const Config& config, View& view) {
  Piece& piece = view.pieces.front();
  piece.first_row = skipped_positions(config);
  view.shape.front() = piece.rows -= piece.first_row;
}

}  // namespace

std::vector<Family> bert_families() {
  const TensorRules rules = {
      {"embeddings.word_embeddings", "token_embd"},
      {"embeddings.position_embeddings", "position_embd", skip_positions},
      {"embeddings.token_type_embeddings", "token_types"},
      {"embeddings.LayerNorm", "token_embd_norm"},
      {"N.attention.self.query", "attn_q"},
      {"N.attention.self.key", "attn_k"},
      {"N.attention.self.value", "attn_v"},
      {"N.attention.output.dense", "attn_output"},
      {"N.attention.output.LayerNorm", "attn_output_norm"},
      {"N.intermediate.dense", "ffn_up"},
      {"N.output.dense", "ffn_down"},
      {"N.output.LayerNorm", "layer_output_norm"},
      {"N.attention.q_lin", "attn_q"},
      {"N.attention.k_lin", "attn_k"},
      {"N.attention.v_lin", "attn_v"},
      {"N.attention.out_lin", "attn_output"},
      {"N.sa_layer_norm", "attn_output_norm"},
      {"N.ffn.lin1", "ffn_up"},
      {"N.ffn.lin2", "ffn_down"},
      {"N.output_layer_norm", "layer_output_norm"},
      {"pooler.dense", "cls"},
      {"classifier", "cls.output"},
      {"classifier.dense", "cls"},
      {"classifier.out_proj", "cls.output"},
  };
  std::vector<Family> families;
  for (const char* type : {"bert", "roberta", "xlm-roberta", "camembert"})
    families.push_back(encoder_family({type, "bert", kDefaults, formula, gguf_keys, rules}));
  families.push_back(
      encoder_family({"distilbert", "bert", kDistilledDefaults, distilled_formula, distilled_keys, rules}));
  for (Family& family : families) family.serves = is_plain;
  families.front().traits.marks_second_text = true;
  return families;
}

}  // namespace weigh
