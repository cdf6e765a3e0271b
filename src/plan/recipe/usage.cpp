#include "plan/recipe/usage.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/core/text.h"
#include "read/families/common/oldest_llama.h"

namespace weigh {
namespace {

constexpr auto kPromptKeys = std::to_array<std::pair<std::string_view, std::string Prompt::*>>(
    {{"prompt_names", &Prompt::name}, {"prompts", &Prompt::before}, {"prompt_endings", &Prompt::after}});

std::string usage_key(std::string_view name) { return fmt::format("sentence_transformers.{}", name); }

std::vector<std::string> texts_at(const Metadata& metadata, std::string_view name) {
  const MetadataValue* value = metadata.find(usage_key(name));
  if (value == nullptr) return {};
  const std::vector<std::string_view> texts = value->strings();
  return {texts.begin(), texts.end()};
}

// As it would stand in a request's JSON.
std::string in_quotes(std::string text) {
  for (const auto& [from, to] : {std::pair("\\", "\\\\"), {"\"", "\\\""}, {"\n", "\\n"}, {"\t", "\\t"}})
    text = replace_all(text, from, to);
  return '"' + text + '"';
}

std::string note_on(const Prompt& prompt, bool ranks) {
  return fmt::format(
      "{} {} before each {}{}{}.",
      prompt.name.empty() ? "Put" : fmt::format("For the task {}, put", in_quotes(prompt.name)),
      in_quotes(prompt.before), ranks ? "query" : "text",
      prompt.after.empty() ? "" : fmt::format(", and {} after it", in_quotes(prompt.after)),
      prompt.name.empty() ? ", as sentence-transformers does" : "");
}

}  // namespace

Prompt Usage::usual_prompt() const {
  for (const char* name : {"", "document", "passage", "corpus"}) {
    if (const auto found = std::ranges::find(prompts, name, &Prompt::name); found != prompts.end())
      return *found;
  }
  return {};
}

void write_usage(const Usage& usage, Metadata& metadata) {
  for (const auto& [key, member] : kPromptKeys) {
    std::vector<std::string> texts(usage.prompts.size());
    std::ranges::transform(usage.prompts, texts.begin(), member);
    if (!texts.empty()) metadata.set(usage_key(key), MetadataValue::array(texts));
  }
  for (const auto& [key, text] :
       {std::pair("similarity", usage.similarity), {"activation", usage.activation}}) {
    if (!text.empty()) metadata.set(usage_key(key), MetadataValue::string(text));
  }
  for (const auto& [key, count] :
       {std::pair("truncate_dim", usage.kept_values), {"max_seq_length", usage.max_tokens}}) {
    if (count > 0) metadata.set(usage_key(key), MetadataValue::u32(static_cast<std::uint32_t>(count)));
  }
  if (!usage.approximations.empty())
    metadata.set(usage_key("approximations"), MetadataValue::array(usage.approximations));
}

Usage read_usage(const Metadata& metadata) {
  Usage usage{.similarity = metadata.text_or(usage_key("similarity"), ""),
              .kept_values = metadata.count_or(usage_key("truncate_dim"), 0),
              .max_tokens = metadata.count_or(usage_key("max_seq_length"), 0),
              .activation = metadata.text_or(usage_key("activation"), ""),
              .approximations = texts_at(metadata, "approximations")};
  for (const auto& [key, member] : kPromptKeys) {
    std::vector<std::string> texts = texts_at(metadata, key);
    usage.prompts.resize(std::max(usage.prompts.size(), texts.size()));
    for (std::size_t i = 0; i < texts.size(); ++i) usage.prompts[i].*member = std::move(texts[i]);
  }
  return usage;
}

std::vector<std::string> usage_notes(const Metadata& metadata) {
  const Usage usage = read_usage(metadata);
  const std::string architecture = metadata.text_or("general.architecture", "");
  const bool ranks = metadata.find(architecture + ".classifier.output_labels") != nullptr &&
                     metadata.find(architecture + ".embedding_length_out") == nullptr;
  std::vector<std::string> notes(usage.prompts.size());
  std::ranges::transform(usage.prompts, notes.begin(),
                         [&](const Prompt& prompt) { return note_on(prompt, ranks); });
  if (!usage.similarity.empty())
    notes.push_back(
        fmt::format(R"(Its similarity is {}, so lengths count. Send "embd_normalize": -1 with each request.)",
                    in_quotes(usage.similarity)));
  if (usage.kept_values > 0)
    notes.push_back(fmt::format("Keep the first {} values of each vector.", usage.kept_values));
  if (usage.max_tokens > 0)
    notes.push_back(fmt::format(
        "It takes {} tokens. sentence-transformers cuts a longer text, and llama-server refuses it.",
        usage.max_tokens));
  if (!usage.activation.empty())
    notes.push_back(fmt::format("sentence-transformers gives each score as {}.", usage.activation));
  if (std::string note = later_llama_note(metadata); !note.empty()) notes.push_back(std::move(note));
  return notes;
}

}  // namespace weigh
