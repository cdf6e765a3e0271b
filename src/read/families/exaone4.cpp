// EXAONE 4: norms after attention and the MLP. With a window, only the sliding layers have a rope.
#include "read/families/common/family.h"

namespace weigh {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 102400, "hidden_size": 4096, "intermediate_size": 16384, "num_hidden_layers": 32,
  "num_attention_heads": 32, "num_key_value_heads": 32, "max_position_embeddings": 2048,
  "rms_norm_eps": 1e-5, "rope_theta": 10000, "sliding_window": 4096})";

// llama.cpp slides at this depth, and at no other.
constexpr std::uint64_t kSlidingDepth = 64;

void formula(Formula& model) {
  model.decoder([&](std::uint64_t) {
    model.attention(/*has_qkv_bias=*/false, /*has_output_bias=*/false);
    model.head_norms();
    model.gated_mlp("mlp", model.figure("intermediate_size"));
    model.post_norms();
  });
}

void gguf_keys(GgufKeys& keys) {
  const Config& config = keys.config;
  const bool has_window = static_cast<bool>(config["sliding_window"]);
  if (has_window != (keys.layers.size() == kSlidingDepth) ||
      has_window != (keys.layers.front().mixer == Mixer::kSliding))
    keys.refuse(config["sliding_window"]);
  keys.require_silu();
  keys.require_heads_of_hidden_width();
  keys.decoder();
  keys.windows();
  if (config.rope_type() != "llama3") keys.rope_scaling();
}

}  // namespace

std::vector<Family> exaone4_families() {
  Family family{"exaone4",           "exaone4", kDefaults, formula, gguf_keys, with_post_norm_rules({}),
                llama3_rope_divisors};
  family.traits = {.window_period = 4, .slice_period = 1, .unsliced_depth = kSlidingDepth};
  family.mlx.is_known = false;
  return {family};
}

}  // namespace weigh
