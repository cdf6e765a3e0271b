// The encodings that each tensor of a recipe could take in a search.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "recipe/encoding.h"
#include "recipe/recipe.h"

namespace weigh {

// What one tensor may become. A single encoding is taken as given.
struct EncodingChoices {
  std::vector<Encoding> encodings;
  std::vector<std::uint64_t> bytes;  // of each
};

// For GGUF, ggml's types that suit each tensor, with their padding in a file; those that `overrides` name are
// kept. For MLX, every width for the tensors that the recipe packs.
std::vector<EncodingChoices> encoding_choices(const Recipe& recipe,
                                              std::span<const TypeOverride> overrides = {});

// The smallest and the largest sum.
std::pair<std::uint64_t, std::uint64_t> byte_range(std::span<const EncodingChoices> choices);

}  // namespace weigh
