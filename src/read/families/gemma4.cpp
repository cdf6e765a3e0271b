// Gemma 4: dense, with experts beside the MLP, or with an embedding for each layer.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/core/text.h"
#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 262144, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 30,
  "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "global_head_dim": 512,
  "max_position_embeddings": 131072, "rms_norm_eps": 1e-6, "tie_word_embeddings": true,
  "sliding_window": 512, "sliding_window_pattern": 6, "enable_moe_block": false,
  "vocab_size_per_layer_input": 262144, "hidden_size_per_layer_input": 256,
  "rope_parameters": {
    "sliding_attention": {"rope_type": "default", "rope_theta": 10000},
    "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}}})";

void attention(Formula& model) {
  const LayerFigures& layer = model.layer();
  const bool has_bias = model.flag("attention_bias");
  model.linear("self_attn.q_proj", layer.heads * layer.key_length, model.hidden, has_bias);
  model.linear("self_attn.o_proj", model.hidden, layer.heads * layer.key_length, has_bias);
  if (layer.shares_cache) {
    model.norm("self_attn.q_norm", layer.key_length);
    for (const char* module : {"self_attn.k_proj", "self_attn.v_proj", "self_attn.k_norm"})
      model.unused(module);
    return;
  }
  model.head_norms();
  model.linear("self_attn.k_proj", layer.kv_heads * layer.key_length, model.hidden, has_bias);
  if (layer.mixer == Mixer::kSliding || !model.flag("attention_k_eq_v")) {
    model.linear("self_attn.v_proj", layer.kv_heads * layer.key_length, model.hidden, has_bias);
  }
}

void feed_forward(Formula& model) {
  const bool is_wide = model.layer().shares_cache && model.flag("use_double_wide_mlp");
  model.gated_mlp("mlp", model.figure("intermediate_size") * (is_wide ? 2 : 1));
  model.norm("pre_feedforward_layernorm", model.hidden);
  model.norm("post_feedforward_layernorm", model.hidden);
  if (!model.layer().has_experts) return;
  model.experts(model.figure("moe_intermediate_size"), "experts", "router.proj");
  model.tensor("router.scale", {model.hidden});
  model.tensor("router.per_expert_scale", {model.config.experts()});
  for (const char* module :
       {"pre_feedforward_layernorm_2", "post_feedforward_layernorm_1", "post_feedforward_layernorm_2"}) {
    model.norm(module, model.hidden);
  }
}

void formula(Formula& model) {
  const std::uint64_t layer_input = figure_or_zero(model.config["hidden_size_per_layer_input"]);
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    attention(model);
    feed_forward(model);
    model.tensor("layer_scalar", {1});
    if (layer_input == 0) return;
    model.linear("per_layer_input_gate", layer_input, model.hidden);
    model.linear("per_layer_projection", model.hidden, layer_input);
    model.norm("post_per_layer_input_norm", model.hidden);
  });
  if (layer_input == 0) return;
  const std::uint64_t all_inputs = model.config.layers() * layer_input;
  model.linear("model.embed_tokens_per_layer", model.figure("vocab_size_per_layer_input"), all_inputs);
  model.linear("model.per_layer_model_projection", all_inputs, model.hidden);
  model.norm("model.per_layer_projection_norm", layer_input);
}

// Layers of one kind must agree on their heads. The last layer is always a full one.
void attention_keys(GgufKeys& keys) {
  const std::vector<LayerFigures>& layers = keys.layers;
  const auto sliding = std::ranges::find(layers, Mixer::kSliding, &LayerFigures::mixer);
  const std::uint64_t full_width = layers.back().key_length;
  const std::uint64_t sliding_width = sliding == layers.end() ? full_width : sliding->key_length;
  MetadataValue slides{ValueType::kBool, true, layers.size()};
  std::vector<std::int32_t> kv_heads;
  for (const LayerFigures& layer : layers) {
    const bool is_sliding = layer.mixer == Mixer::kSliding;
    if (layer.key_length != (is_sliding ? sliding_width : full_width) || layer.heads != keys.config.heads()) {
      keys.refuse(keys.config["per_layer_config"]);
    }
    slides.encoded += static_cast<char>(is_sliding);
    kv_heads.push_back(static_cast<std::int32_t>(layer.kv_heads));
  }
  keys.set("attention.sliding_window_pattern", slides);
  keys.set("attention.head_count_kv", MetadataValue::array(kv_heads));
  keys.count("attention.sliding_window", keys.config["sliding_window"].count());
  keys.count("attention.shared_kv_layers", keys.config["num_kv_shared_layers"].count_or(0));
  for (const std::string key : {"attention.key_length", "attention.value_length", "rope.dimension_count"}) {
    keys.count(key, full_width);
    keys.count(key + "_swa", sliding_width);
  }
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  const JsonNode local = config["rope_parameters"]["sliding_attention"];
  keys.require(config["hidden_activation"], {R"("gelu_pytorch_tanh")"});
  keys.require(config["attention_bias"], {"false"});
  keys.require(config["use_bidirectional_attention"], {R"("vision")"});
  keys.require(config.rope("rope_type"), {R"("proportional")"});
  keys.require(config.rope("factor"), {"1", "1.0"});
  keys.require(local["rope_type"], {R"("default")"});
  keys.decoder();
  attention_keys(keys);
  keys.real("rope.freq_base_swa", local["rope_theta"].real());
  keys.real("final_logit_softcapping", config["final_logit_softcapping"].real_or(0));
  const std::uint64_t layer_input = figure_or_zero(config["hidden_size_per_layer_input"]);
  if (layer_input > 0) keys.require(config["vocab_size_per_layer_input"], {config["vocab_size"].dump()});
  keys.count("embedding_length_per_layer_input", layer_input);
  if (config["use_double_wide_mlp"].flag_or(false)) {
    std::vector<std::int32_t> widths;
    widths.reserve(keys.layers.size());
    for (const LayerFigures& layer : keys.layers) {
      widths.push_back(
          static_cast<std::int32_t>(config["intermediate_size"].count() * (layer.shares_cache ? 2 : 1)));
    }
    keys.set("feed_forward_length", MetadataValue::array(widths));
  }
  if (keys.layers.back().has_experts) keys.experts(config["moe_intermediate_size"].count());
}

// Full layers rotate only their first pairs. A huge divisor stops the others.
std::vector<NamedView> rope_divisors(const Config& config) {
  const std::uint64_t pairs = architecture_from_config(config).layers.back().key_length / 2;
  const double rotated =
      std::floor(config.rope("partial_rotary_factor").real_or(1) * static_cast<double>(pairs));
  View view{{pairs}};
  for (std::uint64_t pair = 0; pair < pairs; ++pair)
    view.constants.push_back(static_cast<double>(pair) < rotated ? 1 : 1e30F);
  return {{"rope_freqs.weight", std::move(view)}};
}

// llama.cpp runs this vocabulary by its merges, and its chat parser must see the channel and tool tokens.
void adjust_tokenizer(Tokenizer& tokenizer) {
  if (tokenizer.algorithm == kSentencePiece && !tokenizer.merges.empty()) tokenizer.algorithm = "gemma4";
  for (const char* text : {"<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<|tool_response>",
                           "<tool_response|>", "<|\"|>"}) {
    if (const auto id = tokenizer.id_of(text)) tokenizer.kinds[*id] = TokenKind::kUserDefined;
  }
}

// transformers 5 lists the global layers' figures under their numbers.
std::string mlx_config_keys(const Config& config) {
  std::map<std::string, std::string> members;
  const JsonNode layers = config["per_layer_config"];
  for (const std::string& number : layers.is_object() ? layers.keys() : std::vector<std::string>()) {
    for (const auto& [key, older_key] :
         {std::pair("head_dim", "global_head_dim"), {"num_key_value_heads", "num_global_key_value_heads"}}) {
      if (const JsonNode figure = layers[number][key]) members.emplace(older_key, figure.dump());
    }
  }
  std::vector<std::string> pairs;
  pairs.reserve(members.size());
  for (const auto& [key, value] : members) pairs.push_back(fmt::format(R"("{}": {})", key, value));
  return "{" + join(pairs, ", ") + "}";
}

}  // namespace

std::vector<Family> gemma4_families() {
  const TensorRules rules = with_usual_rules({
      {"embed_tokens_per_layer", "per_layer_token_embd"},
      {"per_layer_model_projection", "per_layer_model_proj"},
      {"per_layer_projection_norm", "per_layer_proj_norm"},
      {"N.post_attention_layernorm", "post_attention_norm"},
      {"N.pre_feedforward_layernorm", "ffn_norm"},
      {"N.post_feedforward_layernorm", "post_ffw_norm"},
      {"N.pre_feedforward_layernorm_2", "pre_ffw_norm_2"},
      {"N.post_feedforward_layernorm_1", "post_ffw_norm_1"},
      {"N.post_feedforward_layernorm_2", "post_ffw_norm_2"},
      {"N.router.proj", "ffn_gate_inp"},
      {"N.router.scale", "ffn_gate_inp.scale"},
      {"N.router.per_expert_scale", "ffn_down_exps.scale"},
      {"N.layer_scalar", "layer_output_scale.weight"},
      {"N.per_layer_input_gate", "inp_gate"},
      {"N.per_layer_projection", "proj"},
      {"N.post_per_layer_input_norm", "post_norm"},
  });
  Family family{"gemma4_text", "gemma4", kDefaults, formula, gguf_keys, rules, rope_divisors};
  family.adjust_tokenizer = adjust_tokenizer;
  family.folder.only_vllm_joins_experts = true;
  family.traits = {.ends_on_full_layer = true, .slice_period = 1, .is_rendered_by_ollama = true};
  family.mlx = {.experts = "experts.switch_glu", .config_keys = mlx_config_keys};
  family.mlx.rope_types.emplace_back("proportional");
  // The release without towers of its own.
  static const std::string unified_defaults =
      JsonNode::parse(
          R"({"max_position_embeddings": 262144, "sliding_window": 1024, "hidden_size_per_layer_input": 0})",
          "")
          .over(JsonNode::parse(kDefaults, ""))
          .dump();
  Family unified = family;
  unified.model_type = "gemma4_unified_text";
  unified.defaults = unified_defaults;
  unified.mlx.is_known = false;
  return {family, unified};
}

}  // namespace weigh
