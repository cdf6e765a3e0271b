#include "read/chat/chat_template.h"

#include <cstdint>
#include <string_view>
#include <vector>

namespace weigh {

ChatTemplate chat_template_of(const Metadata& metadata) {
  const MetadataValue* stored = metadata.find("tokenizer.ggml.tokens");
  const std::vector<std::string_view> tokens =
      stored != nullptr ? stored->strings() : std::vector<std::string_view>();
  const auto token = [&](const char* key) {
    const std::uint64_t id = metadata.count_or(key, UINT64_MAX);
    return std::string(id < tokens.size() ? tokens[id] : "");
  };
  const std::string pre = metadata.text_or("tokenizer.ggml.pre", "");
  const bool usually_adds =
      metadata.text_or("tokenizer.ggml.model", "") == "llama" || pre == "llama-bpe" || pre == "tekken";
  return {.jinja = metadata.text_or("tokenizer.chat_template", ""),
          .bos = token("tokenizer.ggml.bos_token_id"),
          .eos = token("tokenizer.ggml.eos_token_id"),
          .adds_bos = metadata.count_or("tokenizer.ggml.add_bos_token", usually_adds ? 1 : 0) != 0,
          .adds_eos = metadata.count_or("tokenizer.ggml.add_eos_token", 0) != 0,
          .tool_jinja = metadata.text_or("tokenizer.chat_template.tool_use", "")};
}

}  // namespace weigh
