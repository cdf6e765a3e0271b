#include "runner/texts.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cache/store.h"
#include "core/embedded.h"
#include "core/error.h"
#include "core/json_node.h"
#include "core/units.h"
#include "io/http_client.h"
#include "io/user_text.h"
#include "model/architecture.h"
#include "runner/engine.h"

namespace weigh {

std::span<const EmbeddedFile> built_in_texts();

namespace {

// No tokenizer averages more on real text.
constexpr std::uint64_t kMostBytesPerToken = 32;

std::vector<Corpus> texts_in(std::string_view folder) {
  std::vector<Corpus> texts;
  for (const EmbeddedFile& file : built_in_texts()) {
    if (!file.name.starts_with(folder)) continue;
    Corpus& corpus = texts.emplace_back(Corpus{std::filesystem::path(file.name).stem()});
    if (!file.name.ends_with(".json")) {
      corpus.text = file.content;
      continue;
    }
    for (const JsonNode& conversation : JsonNode::parse(file.content, corpus.name).items()) {
      std::vector<ChatMessage>& messages = corpus.conversations.emplace_back();
      for (const JsonNode& message : conversation.items())
        messages.push_back({message["role"].text(), message["content"].text()});
    }
  }
  return texts;
}

Window tokenize_chat(Engine& engine, const Corpus& corpus, std::vector<std::string>& warnings) {
  Window tokens;
  bool is_plain = false;
  for (const std::vector<ChatMessage>& messages : corpus.conversations) {
    std::string text = engine.apply_template(messages);
    is_plain = text.empty();
    for (std::size_t i = 0; is_plain && i < messages.size(); ++i)
      text += fmt::format("{}: {}\n\n", messages[i].role, messages[i].content);
    std::ranges::copy(engine.tokenize(text, /*parses_special=*/true), std::back_inserter(tokens));
  }
  if (is_plain)
    warnings.emplace_back(
        "The model has no chat template that llama.cpp's library knows, so conversations are run as plain "
        "text.");
  return tokens;
}

}  // namespace

std::vector<Corpus> evaluation_texts() { return texts_in("evaluation/"); }

std::vector<Corpus> calibration_texts() { return texts_in("calibration/"); }

Corpus read_corpus(const std::string& argument, std::uint64_t tokens) {
  const std::size_t sign = is_present(argument) ? std::string::npos : argument.find('=');
  std::string path = argument.substr(sign + 1);
  // Shells leave a tilde after a sign alone.
  if (path.starts_with("~/") && !is_present(path)) path = environment("HOME") + path.substr(1);
  const bool is_named = sign != std::string::npos && sign > 0;
  return {is_named ? argument.substr(0, sign) : std::filesystem::path(path).stem().string(),
          read_user_text(path, tokens * kMostBytesPerToken).text};
}

Slice cut_into_windows(Engine& engine, const Corpus& corpus, std::uint64_t context,
                       std::uint64_t most_windows, std::vector<std::string>& warnings) {
  const Window tokens = corpus.conversations.empty() ? engine.tokenize(corpus.text, /*parses_special=*/false)
                                                     : tokenize_chat(engine, corpus, warnings);
  if (tokens.size() < kShortestWindow)
    fail("the text '{}' has {} tokens, and at least {} are needed. Give a longer one.", corpus.name,
         tokens.size(), kShortestWindow);
  const std::size_t length = std::min<std::size_t>(context, tokens.size());
  Slice slice{corpus.name};
  for (std::size_t start = 0; start + length <= tokens.size() && slice.windows.size() < most_windows;
       start += length) {
    Window& window = slice.windows.emplace_back(&tokens[start], &tokens[start] + length);
    window.front() = engine.bos().value_or(window.front());
  }
  return slice;
}

std::uint64_t window_length(const Architecture& architecture, std::optional<std::uint64_t> wanted) {
  const std::uint64_t limit = architecture.context == 0 ? kMostTokens : architecture.context;
  const std::uint64_t length = wanted.value_or(std::min(kUsualWindow, limit));
  if (length < kShortestWindow || length > limit)
    fail_usage("this model takes windows of {} to {} tokens. Choose a --context between them.",
               kShortestWindow, format_exact(limit));
  return length;
}

std::string key_of(std::span<const Window> windows) {
  std::string key;
  for (const Window& window : windows) key = make_key({key, engine::bytes_of_all(std::span(window))});
  return key;
}

}  // namespace weigh
