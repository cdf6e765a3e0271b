// The encodings that each tensor of a recipe could take in a search.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "plan/recipe/encoding.h"
#include "plan/recipe/recipe.h"

namespace weigh {

// What one tensor may become. A single encoding is taken as given.
struct EncodingChoices {
  std::vector<Encoding> encodings;
  std::vector<std::uint64_t> bytes;  // of each
  bool is_unmeasured = false;        // a search has the one safe type for it, and a recipe any
};

// For GGUF, ggml's types that suit each tensor, with their padding in a file. For MLX, every width for the
// tensors that the recipe packs. Those that `overrides` name are kept.
std::vector<EncodingChoices> encoding_choices(const Recipe& recipe,
                                              std::span<const TypeOverride> overrides = {});

// Adds what a saved recipe may name too, though no search chooses it.
std::vector<Encoding> with_unsearched(std::vector<Encoding> encodings, const OutputTensor& tensor);

// The IQ1 to IQ3 types run slower and gain next to nothing in a large file, so such a budget goes without.
void leave_out_slow_types(std::span<EncodingChoices> choices, const Layout& layout, std::uint64_t budget);

// The smallest and the largest sum.
std::pair<std::uint64_t, std::uint64_t> byte_range(std::span<const EncodingChoices> choices);

}  // namespace weigh
