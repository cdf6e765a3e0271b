// The texts that models are run on, and the windows that they are cut into.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/sizes.h"
#include "model/architecture.h"
#include "runner/engine.h"

namespace weigh {

inline constexpr std::uint64_t kMostTokens = 16 * kMiB;
inline constexpr std::uint64_t kShortestWindow = 32;
inline constexpr std::uint64_t kUsualWindow = 512;

struct Corpus {
  std::string name;
  std::string text;
  std::vector<std::vector<ChatMessage>> conversations;  // in place of a text
};

// These two share nothing.
std::vector<Corpus> evaluation_texts();
std::vector<Corpus> calibration_texts();

// From "[NAME=]FILE", as much as `tokens` can use.
Corpus read_corpus(const std::string& argument, std::uint64_t tokens);

using Window = std::vector<std::int32_t>;

struct Slice {
  std::string name;
  std::vector<Window> windows;
};

// Consecutive windows from the start, as llama-perplexity cuts them. Only a text shorter than one gives a
// short window. The engine has the model's vocabulary loaded.
Slice cut_into_windows(Engine& engine, const Corpus& corpus, std::uint64_t context,
                       std::uint64_t most_windows, std::vector<std::string>& warnings);

// `wanted`, or the usual length. Throws a usage Error for one that the model cannot take.
std::uint64_t window_length(const Architecture& architecture, std::optional<std::uint64_t> wanted);

std::string key_of(std::span<const Window> windows);

}  // namespace weigh
