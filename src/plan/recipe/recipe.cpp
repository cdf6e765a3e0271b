#include "plan/recipe/recipe.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/core/text.h"

namespace weigh {
namespace {

bool is_numbered(const Recipe& recipe, std::size_t index) {
  return recipe.target.is_folder() && contains(recipe.layout->tensors[index].name, "{}");
}

// general.file_type can only name one of llama.cpp's mixes, so a searched mix takes the nearest in size.
const Target& nearest_named_mix(const Recipe& recipe) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"Q2_K", "Q3_K_S", "Q3_K_M", "IQ4_XS", "Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0", "F16"});
  return find_target(std::ranges::min(kNames, {}, [&](std::string_view name) {
    return std::abs(make_recipe(recipe.layout, find_target(name)).bits_per_weight() -
                    recipe.bits_per_weight());
  }));
}

}  // namespace

std::uint64_t Recipe::stored_matrices(std::size_t index) const {
  return is_numbered(*this, index) ? layout->tensors[index].view.shape.front() : 1;
}

std::vector<StoredTensor> Recipe::parts(std::size_t index, std::uint64_t matrix) const {
  const OutputTensor& tensor = layout->tensors[index];
  const Shape& shape = tensor.view.shape;
  if (!is_numbered(*this, index)) return stored_parts(tensor.name, shape, encodings[index]);
  return stored_parts(replace_all(tensor.name, "{}", std::to_string(matrix)),
                      {shape.begin() + 1, shape.end()}, encodings[index]);
}

std::uint64_t Recipe::tensor_bytes(std::size_t index) const {
  if (encodings[index].method == Method::kPlain)
    return stored_bytes(encodings[index].type, element_count(layout->tensors[index].view.shape));
  std::uint64_t bytes = 0;
  for (const StoredTensor& part : parts(index)) bytes += part.bytes;
  return checked_mul(bytes, stored_matrices(index));
}

std::uint64_t Recipe::bytes() const {
  std::uint64_t sum = 0;
  for (std::size_t index = 0; index < encodings.size(); ++index) sum = checked_add(sum, tensor_bytes(index));
  return sum;
}

double Recipe::bits_per_weight() const {
  return 8.0 * static_cast<double>(bytes()) / static_cast<double>(std::max<std::uint64_t>(values(), 1));
}

Recipe with_encodings(Recipe recipe, std::vector<Encoding> encodings) {
  if (recipe.target.is_folder() && encodings == recipe.encodings) return recipe;
  recipe.encodings = std::move(encodings);
  recipe.warnings.clear();
  recipe.label = (recipe.target.is_folder() ? "mlx-" : "") + bits_label(recipe.bits_per_weight());
  if (!recipe.target.is_folder()) recipe.target = nearest_named_mix(recipe);
  return recipe;
}

std::string bits_label(double bits) { return fmt::format("{:.2f}bpw", bits); }

}  // namespace weigh
