// Chooses ggml's type for each tensor of a GGUF.
#include <fmt/format.h>

#include <algorithm>

#include "plan/recipe/mix.h"
#include "plan/recipe/recipe.h"

namespace weigh {
namespace {

void apply_overrides(Recipe& recipe, std::span<const TypeOverride> overrides) {
  for (const TypeOverride& wish : overrides) {
    if (!wish.suits(recipe.target)) continue;
    std::size_t matches = 0;
    std::size_t narrow = 0;
    for (std::size_t index = 0; index < recipe.encodings.size(); ++index) {
      const OutputTensor& tensor = recipe.layout->tensors[index];
      if (find_override(overrides, recipe.target, tensor) != &wish) continue;
      recipe.encodings[index].type = wish.type;
      ++matches;
      narrow += fitted_to_rows(wish.type, tensor.view.shape) != wish.type ? 1 : 0;
    }
    if (matches == 0) recipe.override_warnings.push_back(idle_override_warning(wish));
    if (narrow > 0) {
      recipe.override_warnings.push_back(
          fmt::format("The rows of {} tensors under --tensor-type {} do not divide into its blocks. They "
                      "take a larger type.",
                      narrow, wish.text));
    }
  }
}

void fit_rows(Recipe& recipe) {
  const std::uint64_t nominal = recipe.bytes();
  std::uint64_t width = 0;
  for (std::size_t index = 0; index < recipe.encodings.size(); ++index) {
    const Shape& shape = recipe.layout->tensors[index].view.shape;
    const DType wished =
        std::exchange(recipe.encodings[index].type, fitted_to_rows(recipe.encodings[index].type, shape));
    if (wished != recipe.encodings[index].type) width = row_length(shape);
  }
  const double growth =
      width == 0 ? 0 : static_cast<double>(recipe.bytes()) / static_cast<double>(nominal) - 1;
  if (growth < 0.1) return;
  recipe.warnings.push_back(
      fmt::format("Rows of {} values are too narrow for the blocks of {}, so it takes {:.2f} bits per "
                  "weight, {:.0f}% more than its name suggests. "
                  "IQ4_NL and Q4_0 suit rows that divide by 32.",
                  width, recipe.target.name, recipe.bits_per_weight(), growth * 100));
}

}  // namespace

Recipe make_recipe(std::shared_ptr<const Layout> layout, const Target& target, const MixOptions& options) {
  Recipe recipe{target, std::move(layout)};
  for (const DType type : mix_types(*recipe.layout, target, options.has_importance))
    recipe.encodings.push_back({type});
  apply_overrides(recipe, options.overrides);
  fit_rows(recipe);
  for (std::size_t index = 0; index < recipe.encodings.size() && target.mix != Mix::kF32; ++index) {
    if (!recipe.layout->tensors[index].is_mxfp4 ||
        bits_per_value(recipe.encodings[index].type) <= bits_per_value(DType::kMXFP4))
      continue;
    recipe.warnings.push_back(fmt::format(
        "{} makes this model's MXFP4 experts larger and no better. MXFP4_MOE keeps them without loss.",
        target.name));
    break;
  }
  return recipe;
}

}  // namespace weigh
