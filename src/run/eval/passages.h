// The short texts that embedders and rerankers are measured on.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "run/runner/texts.h"

namespace weigh {

inline constexpr std::size_t kMostPassages = 2048;  // neighbours take time in the square of them

// Distinct ones of a few sentences, evenly from each text, and about `tokens` tokens in all.
std::vector<std::string> passages_of(std::span<const Corpus> texts, std::uint64_t tokens);

// A few words from its middle, as someone who looks for it might type.
std::string_view query_for(std::string_view passage);

}  // namespace weigh
