#include "plan/recipe/modelfile.h"

#include <fmt/format.h>

#include <filesystem>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/families/common/family.h"

namespace weigh {
namespace {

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
  return {metadata.text_or("tokenizer.chat_template", ""), token("tokenizer.ggml.bos_token_id"),
          token("tokenizer.ggml.eos_token_id"),
          metadata.count_or("tokenizer.ggml.add_bos_token", usually_adds ? 1 : 0) != 0};
}

}  // namespace

OllamaSettings ollama_settings(const Metadata& metadata, std::vector<std::string>& warnings) {
  OllamaSettings settings;
  const std::string architecture = metadata.text_or("general.architecture", "");
  if (metadata.find(architecture + ".pooling_type") != nullptr) return settings;
  for (const auto& [key, name] : {std::pair("temp", "temperature"),
                                  {"top_k", "top_k"},
                                  {"top_p", "top_p"},
                                  {"min_p", "min_p"},
                                  {"penalty_repeat", "repeat_penalty"}}) {
    const MetadataValue* value = metadata.find(fmt::format("general.sampling.{}", key));
    if (const std::optional<double> number = value != nullptr ? value->real_at() : std::nullopt)
      settings.sampling.emplace_back(name, *number);
  }
  const ChatTemplate chat = chat_template_of(metadata);
  if (chat.jinja.empty()) {
    warnings.emplace_back(
        "This model has no chat template, so Ollama will only continue a text. --chat-template gives it "
        "one.");
    return settings;
  }
  settings.chat = derive_ollama_template(chat);
  if (traits_of(architecture).is_rendered_by_ollama) {
    settings.chat.renderer.clear();
    settings.chat.differences = {fmt::format(
        "Ollama renders {} chats with its own code, so a change to the chat template has no effect there.",
        architecture)};
  }
  warnings.insert(warnings.end(), settings.chat.differences.begin(), settings.chat.differences.end());
  return settings;
}

std::string modelfile_text(const OllamaSettings& settings, const std::string& model,
                           const std::string& projector, std::uint64_t context_tokens) {
  std::string text;
  for (const std::string name :
       {std::filesystem::path(model).filename(), std::filesystem::path(projector).filename()}) {
    if (contains(name, "\"") || printable(name) != name)
      fail_usage("a Modelfile cannot name '{}'. Choose a name without quotes or control characters.", name);
    if (!name.empty()) text += fmt::format("FROM {0}./{1}{0}\n", contains(name, " ") ? "\"" : "", name);
  }
  const OllamaTemplate& chat = settings.chat;
  if (!chat.renderer.empty()) text += fmt::format("RENDERER {0}\nPARSER {0}\n", chat.renderer);
  if (!chat.text.empty()) text += fmt::format("TEMPLATE \"\"\"{}\"\"\"\n", chat.text);
  for (const std::string& stop : chat.stops) text += fmt::format("PARAMETER stop \"{}\"\n", stop);
  for (const auto& [name, value] : settings.sampling) text += fmt::format("PARAMETER {} {:g}\n", name, value);
  return text + fmt::format("PARAMETER num_ctx {}\n", context_tokens);
}

}  // namespace weigh
