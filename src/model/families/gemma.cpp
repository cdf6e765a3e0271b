// Gemma 2 and Gemma 3.
#include "model/family.h"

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

}  // namespace

std::vector<Family> gemma_families() {
  return {{"gemma2", "gemma2", kGemma2Defaults, formula<false>},
          {"gemma3_text", "gemma3", kGemma3Defaults, formula<true>}};
}

}  // namespace weigh
