// Chooses each tensor's encoding, for the least KL divergence within a number of bytes.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "convert/importance.h"
#include "eval/sensitivity.h"
#include "model/model.h"
#include "recipe/encoding.h"
#include "recipe/folder_recipe.h"
#include "recipe/layout.h"
#include "recipe/recipe.h"

namespace weigh {

// What one tensor may become. A single encoding is taken as given.
struct Menu {
  std::vector<Encoding> encodings;
  std::vector<std::uint64_t> bytes;
};

// ggml's types that suit each tensor, with their padding in a file. Overrides are kept.
std::vector<Menu> gguf_menus(const Recipe& recipe, std::span<const TypeOverride> overrides);
// Every width of MLX for the tensors that the recipe packs.
std::vector<Menu> mlx_menus(const FolderRecipe& recipe);

// The smallest and the largest sum.
std::pair<std::uint64_t, std::uint64_t> byte_range(std::span<const Menu> menus);

// `budget` is at least the smallest sum. Without sensitivities, the weights' own error decides.
std::vector<Encoding> allocate(const Model& model, const Layout& layout, const Importance& importance,
                               const Sensitivities& sensitivities, std::span<const Menu> menus,
                               std::uint64_t budget);

}  // namespace weigh
