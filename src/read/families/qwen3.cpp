// Qwen3 and the language models of Qwen3-VL, dense and with experts.
#include <fmt/format.h>

#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": 128, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-6, "rope_theta": 10000,
  "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28})";

constexpr std::string_view kMoeDefaults = R"({
  "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24,
  "num_attention_heads": 32, "num_key_value_heads": 4, "max_position_embeddings": 32768,
  "rms_norm_eps": 1e-6, "rope_theta": 10000, "use_sliding_window": false, "sliding_window": 4096,
  "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768, "norm_topk_prob": false})";

constexpr std::string_view kVlDefaults = R"({
  "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": 128, "max_position_embeddings": 128000,
  "rms_norm_eps": 1e-6, "rope_theta": 500000})";

constexpr std::string_view kVlMoeDefaults = R"({
  "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 24,
  "num_attention_heads": 16, "num_key_value_heads": 16, "max_position_embeddings": 128000,
  "rms_norm_eps": 1e-6, "rope_theta": 500000, "num_experts": 60, "num_experts_per_tok": 4,
  "moe_intermediate_size": 1408})";

constexpr std::string_view kRerankPrompt =
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
    "Instruct provided. Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n<|im_start|>user\n"
    "<Instruct>: Given a web search query, retrieve relevant passages that answer the query\n"
    "<Query>: {query}\n<Document>: {document}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n";

void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(model.flag("attention_bias"), model.flag("attention_bias"));
    model.head_norms();
    if (model.layer().has_experts) {
      model.experts(model.figure("moe_intermediate_size"));
    } else {
      model.gated_mlp("mlp", model.figure("intermediate_size"));
    }
  });
}

void gguf_keys(GgufKeys& keys) {
  keys.require_silu();
  keys.require(keys.config["attention_bias"], {"false"});
  keys.decoder();
  keys.ignore_windows();
  keys.rope_scaling();
}

void moe_keys(GgufKeys& keys) {
  gguf_keys(keys);
  keys.require(keys.config["norm_topk_prob"], {"true"});
  keys.experts(keys.config["moe_intermediate_size"].count());
}

// Features from within the tower are added to the first layers' outputs.
template <void (*kTextKeys)(GgufKeys&)>
void vl_keys(GgufKeys& keys) {
  kTextKeys(keys);
  keys.rope_sections({24, 20, 20});
  const JsonNode depths = keys.config.root["vision_config"]["deepstack_visual_indexes"];
  keys.count("n_deepstack_layers", depths ? depths.items().size() : 3);
}

// llama.cpp always takes a softmax over the outputs. Beside a row of zeros, that is the score's sigmoid.
void pair_with_zeros(const Config& /*config*/, View& view) {
  if (view.shape.front() != 1) return;
  view.shape.front() = 2;
  view.pieces.push_back(view.pieces.front());
  view.row_scales = {1, 0};
}

std::string mlx_moe_keys(const Config& config) {
  return fmt::format(R"({{"head_dim": {}}})", config.head_dim());
}

}  // namespace

std::vector<Family> qwen3_families() {
  Family dense{"qwen3", "qwen3",   kDefaults,
               formula, gguf_keys, with_usual_rules({{"score", "cls.output", pair_with_zeros}})};
  Family moe{"qwen3_moe", "qwen3moe", kMoeDefaults, formula, moe_keys, with_usual_rules({})};
  dense.traits = moe.traits = {.llama_cpp_ignores_window = true, .slice_period = 1};
  dense.folder = moe.folder = {.takes_folded_scales = true};
  dense.rerankers = {"qwen3-reranker", kRerankPrompt};
  moe.traits.window_period = kAlwaysSlides;
  moe.mlx.config_keys = mlx_moe_keys;
  moe.mlx.rope_types = {};
  moe.mlx.own_settings = {"norm_topk_prob"};

  Family vl{"qwen3_vl_text", "qwen3vl", kVlDefaults, formula, vl_keys<gguf_keys>, moe.rules};
  Family vl_moe{"qwen3_vl_moe_text", "qwen3vlmoe", kVlMoeDefaults, formula, vl_keys<moe_keys>, moe.rules};
  vl.traits = vl_moe.traits = dense.traits;
  vl.traits.has_deepstack = vl_moe.traits.has_deepstack = true;
  vl.folder = vl_moe.folder = dense.folder;
  vl_moe.expert_order = ExpertOrder::kEitherWay;
  vl_moe.folder.takes_separate_experts = false;
  vl_moe.mlx = moe.mlx;
  vl.mlx.is_always_wrapped = vl_moe.mlx.is_always_wrapped = true;
  vl.mlx.vlm_config = vl_moe.mlx.vlm_config = VlmConfig::kRopeScaling;
  return {dense, moe, vl, vl_moe};
}

}  // namespace weigh
