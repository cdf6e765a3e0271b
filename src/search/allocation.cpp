#include "search/allocation.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "convert/importance.h"
#include "convert/predicted_error.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/sizes.h"
#include "eval/sensitivity.h"
#include "formats/gguf.h"
#include "model/model.h"
#include "recipe/encoding.h"
#include "recipe/folder_recipe.h"
#include "recipe/layout.h"
#include "recipe/recipe.h"
#include "search/knapsack.h"

namespace weigh {
namespace {

// clang-format off
constexpr std::array kWideTypes{DType::kQ2_K, DType::kQ3_K, DType::kIQ4_XS, DType::kQ4_K, DType::kQ5_K, DType::kQ6_K};
constexpr std::array kNarrowTypes{DType::kIQ4_NL, DType::kQ4_0, DType::kQ4_1, DType::kQ5_0, DType::kQ5_1, DType::kQ8_0};
// clang-format on

std::vector<DType> types_for(const OutputTensor& tensor) {
  std::vector<DType> types = {DType::kF16, DType::kBF16};
  const std::uint64_t width = row_length(tensor.view.shape);
  if (width % 32 == 0) std::ranges::copy(kNarrowTypes, std::back_inserter(types));
  if (width % 256 == 0) std::ranges::copy(kWideTypes, std::back_inserter(types));
  if (tensor.is_mxfp4) types.push_back(DType::kMXFP4);
  return types;
}

// Every value counts alike, but for the matrices that llama.cpp's own mixes favour.
double assumed_sensitivity(const OutputTensor& tensor, bool is_tied) {
  const bool is_favoured = tensor.duty == Duty::kHead || tensor.duty == Duty::kValue ||
                           (tensor.duty == Duty::kEmbedding && is_tied);
  return static_cast<double>(element_count(tensor.view.shape)) * (is_favoured ? 6 : 1);
}

}  // namespace

std::vector<Menu> gguf_menus(const Recipe& recipe, std::span<const TypeOverride> overrides) {
  std::vector<Menu> menus;
  for (const OutputTensor& tensor : recipe.layout->tensors) {
    const bool is_given = tensor.fixed_type || std::ranges::any_of(overrides, [&](const TypeOverride& wish) {
                            return wish.pattern.is_found_in(tensor.name);
                          });
    Menu menu;
    for (const DType type : is_given ? std::vector{recipe.types[menus.size()]} : types_for(tensor)) {
      menu.encodings.push_back({type});
      menu.bytes.push_back(
          round_up(stored_bytes(type, element_count(tensor.view.shape)), kGgufDefaultAlignment));
    }
    menus.push_back(std::move(menu));
  }
  return menus;
}

std::vector<Menu> mlx_menus(const FolderRecipe& recipe) {
  FolderRecipe trial = recipe;
  std::vector<Menu> menus(recipe.encodings.size());
  for (std::size_t i = 0; i < menus.size(); ++i) {
    Encoding& encoding = trial.encodings[i];
    for (const std::uint8_t bits : encoding.method == Method::kMlx
                                       ? std::vector<std::uint8_t>{2, 3, 4, 5, 6, 8}
                                       : std::vector{encoding.bits}) {
      encoding.bits = bits;
      menus[i].encodings.push_back(encoding);
      menus[i].bytes.push_back(trial.tensor_bytes(i));
    }
  }
  return menus;
}

std::pair<std::uint64_t, std::uint64_t> byte_range(std::span<const Menu> menus) {
  std::pair<std::uint64_t, std::uint64_t> range;
  for (const Menu& menu : menus)
    range = {range.first + std::ranges::min(menu.bytes), range.second + std::ranges::max(menu.bytes)};
  return range;
}

std::vector<Encoding> allocate(const Model& model, const Layout& layout, const Importance& importance,
                               const Sensitivities& sensitivities, std::span<const Menu> menus,
                               std::uint64_t budget) {
  const bool is_tied = std::ranges::count(layout.tensors, Duty::kHead, &OutputTensor::duty) == 0;
  // A tensor that no probe covers is taken for the most sensitive.
  double largest = 0;
  for (const auto& [name, sensitivity] : sensitivities) largest = std::max(largest, sensitivity);
  std::vector<Options> items(menus.size());
  tbb::parallel_for(std::size_t{0}, menus.size(), [&](std::size_t i) {
    const OutputTensor& tensor = layout.tensors[i];
    const Menu& menu = menus[i];
    const auto measured = sensitivities.find(tensor.measured_name());
    const double sensitivity = sensitivities.empty()             ? assumed_sensitivity(tensor, is_tied)
                               : measured == sensitivities.end() ? largest
                                                                 : measured->second;
    const std::vector<double> errors = menu.encodings.size() > 1
                                           ? predict_errors(model, importance, tensor, menu.encodings)
                                           : std::vector{0.0};
    for (std::size_t k = 0; k < errors.size(); ++k)
      items[i].push_back({menu.bytes[k], std::max(sensitivity, 1e-30) * errors[k]});
  });
  const std::optional<std::vector<std::size_t>> chosen = choose_options(items, budget);
  if (!chosen) fail("some weights are too large for the types that this size allows. Choose a larger size.");
  std::vector<Encoding> encodings(menus.size());
  for (std::size_t i = 0; i < menus.size(); ++i) encodings[i] = menus[i].encodings[(*chosen)[i]];
  return encodings;
}

}  // namespace weigh
