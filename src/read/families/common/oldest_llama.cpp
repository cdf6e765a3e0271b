#include "read/families/common/oldest_llama.h"

#include <fmt/format.h>

#include <string_view>

#include "base/core/words.h"
#include "read/tokenizer/pre_tokenizer.h"

namespace weigh {
namespace {

// Those that the pinned release adds.
constexpr std::string_view kLaterArchitectures =
    "bailingmoe3 beam clef clover_moe cohere2moe deepseek32 deepseek4 deepseek41 dflash domynedge "
    "dots3note eagle3 flint gemma-embedding2 gemma4-assistant glm5-next granite_swa graniteswitch "
    "hrm_text hy_v3 hy_v4 inkling2 inkling2_loop k2-horizon kimi-k3 kimi-k31 kokoro kolibri1 laguna lfm3 "
    "limite maion-coder maple mellum metis16 minimax-01 minimax-m3 mistral-large4 moshi muse-glimmer "
    "muse-spark "
    "nanbeige pockettts qwen3tts qwen4exp ricursive sensenova_u1 spark2_5 talkie tiny-voca vllm-decision2 "
    "xing4_0 zaya1 zonos3";

std::string failing_of_oldest(const Metadata& keys) {
  const std::string name = keys.text_or("general.architecture", "");
  const auto find = [&](std::string_view key) { return keys.find(fmt::format("{}.{}", name, key)); };
  if (is_among(name, kLaterArchitectures)) return "does not know this architecture";
  if (is_later_pre_tokenizer(keys.text_or("tokenizer.ggml.pre", "")))
    return "does not know this pre-tokenizer";
  if (name == "qwen3" && find("embedding_length_out") != nullptr)
    return "does not load this architecture with a Dense module";
  if (const MetadataValue* kept = find("attention.indexer.top_k")) {
    const MetadataValue* owners = find("attention.indexer.types");
    for (std::uint64_t layer = 0; owners != nullptr && layer < owners->count; ++layer) {
      if (owners->count_at(layer) == 0U) return "does not load layers that share an indexer";
    }
    return fmt::format("ignores this model's indexer, and so gives other results beyond {} tokens",
                       kept->count_at().value_or(0));
  }
  if (keys.count_or("tokenizer.ggml.normalizer.lowercase", 1) == 0 ||
      keys.count_or("tokenizer.ggml.normalizer.strip_accents", 1) == 0)
    return "drops the capitals and accents that this tokenizer keeps";
  constexpr std::uint64_t kFirstToken = 2;
  if (keys.count_or(name + ".classifier.pooling_type", 0) == kFirstToken)
    return "takes the mean where this classifier reads its first token";
  if (keys.text_or("clip.projector_type", keys.text_or("clip.vision.projector_type", "")) == "gemma4v")
    return "misplaces the last norm of this vision tower";
  return {};
}

}  // namespace

std::string later_llama_note(const Metadata& keys) {
  const std::string failing = failing_of_oldest(keys);
  return failing.empty() ? "" : fmt::format("Use a later llama.cpp than b9222, which {}.", failing);
}

}  // namespace weigh
