// GLM-4.5, and its successors with latent attention: GLM-4.7-Flash, and GLM-5 with its indexer.
#include <algorithm>

#include "read/families/deepseek.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 151552, "hidden_size": 4096, "intermediate_size": 10944, "num_hidden_layers": 46,
  "num_attention_heads": 96, "num_key_value_heads": 8, "max_position_embeddings": 131072,
  "rms_norm_eps": 1e-5, "rope_theta": 10000, "partial_rotary_factor": 0.5,
  "first_k_dense_replace": 1, "n_routed_experts": 128, "n_shared_experts": 1, "moe_intermediate_size": 1408,
  "num_experts_per_tok": 8, "n_group": 1, "topk_group": 1, "routed_scaling_factor": 1, "norm_topk_prob": true})";

constexpr std::string_view kLiteDefaults = R"({
  "vocab_size": 154880, "hidden_size": 2048, "intermediate_size": 10240, "num_hidden_layers": 47,
  "num_attention_heads": 20, "max_position_embeddings": 202752, "rms_norm_eps": 1e-5, "rope_theta": 10000,
  "q_lora_rank": 768, "kv_lora_rank": 512, "qk_nope_head_dim": 192, "qk_rope_head_dim": 64, "v_head_dim": 256,
  "first_k_dense_replace": 1, "n_routed_experts": 64, "n_shared_experts": 1, "moe_intermediate_size": 1536,
  "num_experts_per_tok": 4, "routed_scaling_factor": 1.8, "norm_topk_prob": true})";

constexpr std::string_view kSparseDefaults = R"({
  "vocab_size": 154880, "hidden_size": 6144, "intermediate_size": 12288, "num_hidden_layers": 78,
  "num_attention_heads": 64, "max_position_embeddings": 202752, "rms_norm_eps": 1e-5, "rope_theta": 10000,
  "q_lora_rank": 2048, "kv_lora_rank": 512, "qk_nope_head_dim": 192, "qk_rope_head_dim": 64, "v_head_dim": 256,
  "first_k_dense_replace": 3, "n_routed_experts": 256, "n_shared_experts": 1, "moe_intermediate_size": 2048,
  "num_experts_per_tok": 8, "routed_scaling_factor": 2.5, "norm_topk_prob": true,
  "index_topk": 2048, "index_head_dim": 128, "index_n_heads": 32})";

void formula(Formula& model) {
  const std::uint64_t shared = figure_or_zero(model.config["n_shared_experts"]);
  model.decoder([&](std::uint64_t) {
    model.layer_norms();
    model.attention(model.flag("attention_bias"), /*has_output_bias=*/false);
    if (model.flag("use_qk_norm")) model.head_norms();
    if (model.layer().has_experts) {
      const std::uint64_t width = model.figure("moe_intermediate_size");
      model.experts(width);
      model.tensor("mlp.gate.e_score_correction_bias", {model.config.experts()});
      if (shared > 0) model.gated_mlp("mlp.shared_experts", shared * width);
    } else {
      model.gated_mlp("mlp", model.figure("intermediate_size"));
    }
  });
}

void gguf_keys(GgufKeys& keys) {
  keys.require_silu();
  keys.decoder();
  keys.rope_scaling();
  keys.count("rope.dimension_count", keys.rotated_width());
  keys.grouped_experts(Gating::kSigmoid);
}

void sparse_formula(Formula& model) {
  deepseek_v3_family().formula(model);
  const std::uint64_t heads = model.figure("index_n_heads");
  const std::uint64_t width = model.figure("index_head_dim");
  model.each_layer("model.layers", [&](std::uint64_t) {
    if (model.layer().index_length == 0) return;
    model.linear("self_attn.indexer.wq_b", heads * width, model.figure("q_lora_rank"));
    model.linear("self_attn.indexer.wk", width, model.hidden);
    model.norm("self_attn.indexer.k_norm", width);
    model.tensor("self_attn.indexer.k_norm.bias", {width});
    model.linear("self_attn.indexer.weights_proj", heads, model.hidden);
  });
}

void sparse_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  if (!keys.layers.empty() && keys.layers.front().index_length == 0)
    keys.refuse(config.text.first_of({"indexer_types", "index_topk_pattern", "index_topk_freq"}));
  deepseek_v3_family().gguf_keys(keys);
  keys.count("attention.indexer.head_count", config["index_n_heads"].count());
  keys.count("attention.indexer.key_length", config["index_head_dim"].count());
  keys.count("attention.indexer.top_k", config["index_topk"].count());
  // Without this key, llama.cpp goes by the length of the context.
  if (std::ranges::count(keys.layers, 0U, &LayerFigures::index_length) == 0)
    return keys.count("attention.indexer.types", 1);
  keys.by_layer("attention.indexer.types",
                [](const LayerFigures& layer) { return layer.index_length > 0 ? 1 : 0; });
}

Family with_latent_attention(std::string_view model_type, std::string_view defaults) {
  Family family = deepseek_v3_family();
  family.model_type = model_type;
  family.defaults = defaults;
  return family;
}

// A turn has no end mark: the model stops by opening the next one.
void adjust_tokenizer(Tokenizer& tokenizer) {
  if (const auto id = tokenizer.id_of("<|user|>")) tokenizer.special_ids["eot"] = *id;
  if (const auto id = tokenizer.id_of("<|observation|>")) tokenizer.special_ids["eom"] = *id;
}

std::string mlx_config_keys(const Config& /*config*/) { return R"({"rope_scaling": null})"; }

}  // namespace

std::vector<Family> glm4_moe_families() {
  const TensorRules rules = with_usual_rules({{"N.post_attention_layernorm", "post_attention_norm"}});
  Family family{"glm4_moe", "glm4moe", kDefaults, formula, gguf_keys, rules};
  family.traits.slice_period = 1;
  family.folder.takes_folded_scales = true;
  family.mlx.config_keys = mlx_config_keys;
  family.mlx.rope_types = {};

  Family lite = with_latent_attention("glm4_moe_lite", kLiteDefaults);
  Family sparse = with_latent_attention("glm_moe_dsa", kSparseDefaults);
  sparse.gguf_architecture = "glm-dsa";
  sparse.formula = sparse_formula;
  sparse.gguf_keys = sparse_keys;
  sparse.rules.insert(sparse.rules.end(), {{"N.self_attn.indexer.wq_b", "indexer.attn_q_b"},
                                           {"N.self_attn.indexer.wk", "indexer.attn_k"},
                                           {"N.self_attn.indexer.k_norm", "indexer.k_norm"},
                                           {"N.self_attn.indexer.weights_proj", "indexer.proj"}});
  sparse.traits.spell_out_depth = nullptr;
  sparse.folder.float_matrices = {".indexer.wk.", ".indexer.weights_proj."};
  sparse.mlx.is_known = false;
  family.keeps_mtp = sparse.keeps_mtp = true;
  family.adjust_tokenizer = lite.adjust_tokenizer = sparse.adjust_tokenizer = adjust_tokenizer;
  return {family, lite, sparse};
}

}  // namespace weigh
