// The texts that models are run on, and the windows that they are cut into.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "base/core/sizes.h"
#include "read/dataset/text_use.h"
#include "read/model/architecture.h"
#include "read/source/source.h"
#include "run/runner/engine.h"

namespace weigh {

inline constexpr std::uint64_t kMostTokens = 16 * kMiB;
inline constexpr std::uint64_t kShortestWindow = 32;
inline constexpr std::uint64_t kUsualWindow = 512;

struct Corpus {
  std::string name;
  std::string text;
  std::vector<std::vector<ChatMessage>> conversations;  // after the text
  bool is_own = false;                                  // the user's. The rest is only for those
  std::string field;
  double share = 1;  // of the whole that is here
  std::vector<std::string> warnings;

  std::uint64_t bytes() const;
};

// These two share nothing.
std::vector<Corpus> evaluation_texts();
std::vector<Corpus> calibration_texts();
// Chats that end where a model would answer: with tools, with reasoning, and with many turns.
Corpus seed_chats();

struct TextArgument {
  std::string name;   // empty unless one is given
  std::string place;  // a path or an address
};

// Of "[NAME=]PLACE". A sign in an address, or in the name of a file that exists, is part of the place.
TextArgument split_text_argument(const std::string& argument);

// From "[NAME=]PATH" or an address, an even sample that is large enough for `tokens` in windows of `context`.
// `field` may be empty.
Corpus read_corpus(const std::string& argument, const std::string& field, std::uint64_t tokens,
                   std::uint64_t context, const Monitor& monitor = {});

// Throws if `corpus` has fewer than `least` of the source's tokens. Needs none of its weights.
void require_tokens(const Source& source, const Corpus& corpus, std::uint64_t least,
                    const std::string& pre_tokenizer, const Monitor& monitor);

using Window = std::vector<std::int32_t>;

struct Slice {
  std::string name;
  std::vector<Window> windows;
  TextUse use;
};

// Says which field was taken, and how much.
std::string describe(const TextUse& use);

// Windows as llama-perplexity cuts them. If there are too many, those of a user's text are chosen evenly, and
// a built-in text gives its first. Only a text shorter than one gives a short window. The engine has the
// model's vocabulary loaded.
Slice cut_into_windows(Engine& engine, const Corpus& corpus, std::uint64_t context,
                       std::uint64_t most_windows, std::vector<std::string>& warnings);

// At most `count` of them, evenly spaced.
std::vector<Window> spread_over(std::span<const Window> windows, std::size_t count);

// `wanted`, or the usual length. Throws a usage Error for one that the model cannot take.
std::uint64_t window_length(const Architecture& architecture, std::optional<std::uint64_t> wanted);

std::uint64_t tokens_in(std::span<const Window> windows);

std::string key_of(std::span<const Window> windows);

}  // namespace weigh
