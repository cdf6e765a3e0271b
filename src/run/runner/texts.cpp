#include "run/runner/texts.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/cache/store.h"
#include "base/core/embedded.h"
#include "base/core/error.h"
#include "base/core/json_node.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "base/io/environment.h"
#include "base/io/http_client.h"
#include "plan/recipe/gguf_metadata.h"
#include "plan/recipe/layout.h"
#include "read/dataset/chats.h"
#include "read/dataset/dataset.h"
#include "read/model/architecture.h"
#include "run/runner/chat_text.h"
#include "run/runner/engine.h"
#include "run/runner/remote_text.h"
#include "run/runner/scratch_gguf.h"

namespace weigh {

std::span<const EmbeddedFile> built_in_texts();

namespace {

// No tokenizer averages more on real text.
constexpr std::uint64_t kMostBytesPerToken = 16;
// So that a few windows still come from many places.
constexpr std::uint64_t kLeastSampleBytes = 256 * kKiB;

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
      corpus.conversations.push_back(
          chat_of(conversation.is_object() ? conversation["messages"] : conversation));
      if (conversation.is_object()) add_chat_settings(conversation, corpus.conversations.back());
    }
  }
  return texts;
}

Window tokens_of(Engine& engine, const Corpus& corpus, std::uint64_t least,
                 std::vector<std::string>& warnings) {
  Window tokens = corpus.text.empty() ? Window() : engine.tokenize(corpus.text, /*parses_special=*/false);
  for (const std::string& text : chat_texts(engine, corpus.conversations, warnings))
    std::ranges::copy(engine.tokenize(text, /*parses_special=*/true), std::back_inserter(tokens));
  if (tokens.size() < least)
    fail("the text '{}' has {} tokens, and at least {} are needed. Give a longer one.", corpus.name,
         tokens.size(), least);
  return tokens;
}

std::string name_of(const std::string& path) {
  std::filesystem::path name = std::filesystem::absolute(path).lexically_normal();
  if (!name.has_filename()) name = name.parent_path();
  return (name.extension() == ".gz" ? name.stem() : name).stem();
}

}  // namespace

std::uint64_t Corpus::bytes() const {
  std::uint64_t sum = text.size();
  for (const std::vector<ChatMessage>& chat : conversations) sum += Passage{.chat = chat}.bytes();
  return sum;
}

std::vector<Corpus> evaluation_texts() { return texts_in("evaluation/"); }

std::vector<Corpus> calibration_texts() { return texts_in("calibration/"); }

Corpus seed_chats() { return texts_in("seeds/").front(); }

TextArgument split_text_argument(const std::string& argument) {
  const std::size_t sign = argument.find('=');
  if (sign == std::string::npos || is_present(argument) || is_text_address(argument)) return {"", argument};
  return {argument.substr(0, sign), argument.substr(sign + 1)};
}

Corpus read_corpus(const std::string& argument, const std::string& field, std::uint64_t tokens,
                   std::uint64_t context, const Monitor& monitor) {
  auto [name, path] = split_text_argument(argument);
  // Shells leave a tilde after a sign alone.
  if (path.starts_with("~/") && !is_present(path)) path = environment("HOME") + path.substr(1);
  if (is_text_address(path)) path = fetch_text(path, monitor);
  Dataset dataset =
      read_dataset({path, field, std::max(kLeastSampleBytes, std::max(tokens, context) * kMostBytesPerToken),
                    context * kMostBytesPerToken, monitor.cancel});
  Corpus corpus{.name = name.empty() ? name_of(path) : name,
                .is_own = true,
                .field = dataset.field,
                .share = dataset.share,
                .warnings = dataset.warnings};
  for (Passage& passage : dataset.passages) {
    if (!passage.chat.empty()) corpus.conversations.push_back(std::move(passage.chat));
    if (!passage.text.empty())
      corpus.text += (corpus.text.empty() || passage.continues ? "" : "\n\n") + passage.text;
  }
  return corpus;
}

void require_tokens(const Source& source, const Corpus& corpus, std::uint64_t least,
                    const std::string& pre_tokenizer, const Monitor& monitor) {
  if (!corpus.is_own || corpus.bytes() >= least * kMostBytesPerToken) return;
  // A GGUF with no tensors still tokenizes.
  std::vector<std::string> unshown;
  const Metadata metadata =
      source_metadata(source, gguf_layout(source.model), pre_tokenizer, /*needs_tokenizer=*/true, unshown);
  const ScratchGguf file(metadata, nullptr, monitor);
  Engine engine(monitor, 1);
  engine.load({.label = source.label, .path = file.path(), .architecture = source.model.architecture},
              engine::Purpose::kVocabulary);
  tokens_of(engine, corpus, least, unshown);
}

std::string describe(const TextUse& use) {
  const std::string field = use.field.empty() ? "" : fmt::format(" the field '{}' of", use.field);
  return fmt::format("taking {} of {}{} tokens{} from{} {}", format_exact(use.tokens),
                     use.is_total_estimated ? "about " : "",
                     use.is_total_estimated ? format_count(use.total_tokens) : format_exact(use.total_tokens),
                     use.tokens * 4 < use.total_tokens * 3 ? ", sampled evenly," : "", field, use.name);
}

Slice cut_into_windows(Engine& engine, const Corpus& corpus, std::uint64_t context,
                       std::uint64_t most_windows, std::vector<std::string>& warnings) {
  const Window tokens = tokens_of(engine, corpus, kShortestWindow, warnings);
  std::ranges::copy(corpus.warnings, std::back_inserter(warnings));
  const std::size_t length = std::min<std::size_t>(context, tokens.size());
  Slice slice{corpus.name};
  for (std::size_t start = 0; start + length <= tokens.size(); start += length) {
    Window& window = slice.windows.emplace_back(&tokens[start], &tokens[start] + length);
    window.front() = engine.bos().value_or(window.front());
  }
  if (corpus.is_own) slice.windows = spread_over(slice.windows, most_windows);
  slice.windows.resize(std::min<std::uint64_t>(slice.windows.size(), most_windows));
  slice.use = {corpus.name, corpus.field, slice.windows.size() * length,
               static_cast<std::uint64_t>(static_cast<double>(tokens.size()) / corpus.share),
               corpus.share < 1};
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

std::uint64_t tokens_in(std::span<const Window> windows) {
  std::uint64_t sum = 0;
  for (const Window& window : windows) sum += window.size();
  return sum;
}

std::string key_of(std::span<const Window> windows) {
  std::string key;
  for (const Window& window : windows) key = make_key({key, engine::bytes_of_all(std::span(window))});
  return key;
}

std::vector<Window> spread_over(std::span<const Window> windows, std::size_t count) {
  count = std::min(count, windows.size());
  std::vector<Window> chosen(count);
  for (std::size_t i = 0; i < count; ++i) chosen[i] = windows[(2 * i + 1) * windows.size() / (2 * count)];
  return chosen;
}

}  // namespace weigh
