#include "run/search/choices.h"

#include <algorithm>
#include <array>

#include "base/codecs/codec.h"
#include "base/core/dtype.h"
#include "base/core/sizes.h"
#include "plan/recipe/mix.h"
#include "read/formats/gguf.h"

namespace weigh {
namespace {

// clang-format off
constexpr std::array kWideTypes{DType::kQ2_K, DType::kQ3_K, DType::kIQ4_XS, DType::kQ4_K, DType::kQ5_K, DType::kQ6_K};
constexpr std::array kNarrowTypes{DType::kIQ4_NL, DType::kQ4_0, DType::kQ4_1, DType::kQ5_0, DType::kQ5_1, DType::kQ8_0};
constexpr std::array kCodebookTypes{DType::kIQ1_S, DType::kIQ1_M, DType::kIQ2_XXS, DType::kIQ2_XS, DType::kIQ2_S, DType::kIQ3_XXS, DType::kIQ3_S};
// clang-format on

std::vector<DType> types_for(const OutputTensor& tensor) {
  std::vector<DType> types = {DType::kF16, DType::kBF16};
  const std::uint64_t width = row_length(tensor.view.shape);
  if (width % 32 == 0) std::ranges::copy(kNarrowTypes, std::back_inserter(types));
  if (width % 256 == 0) std::ranges::copy(kWideTypes, std::back_inserter(types));
  if (width % 256 == 0) std::ranges::copy(kCodebookTypes, std::back_inserter(types));
  if (tensor.is_mxfp4) types.push_back(DType::kMXFP4);
  return types;
}

std::vector<EncodingChoices> gguf_choices(const Recipe& recipe, std::span<const TypeOverride> overrides) {
  std::vector<EncodingChoices> choices;
  for (const OutputTensor& tensor : recipe.layout->tensors) {
    const bool is_given = tensor.fixed_type || find_override(overrides, recipe.target, tensor) != nullptr;
    EncodingChoices allowed{.is_unmeasured = tensor.is_mtp && !is_given};
    for (const DType type : is_given        ? std::vector{recipe.encodings[choices.size()].type}
                            : tensor.is_mtp ? std::vector{fitted_to_rows(kUnmeasuredType, tensor.view.shape)}
                                            : types_for(tensor)) {
      allowed.encodings.push_back({type});
      allowed.bytes.push_back(
          round_up(stored_bytes(type, element_count(tensor.view.shape)), kGgufDefaultAlignment));
    }
    choices.push_back(std::move(allowed));
  }
  return choices;
}

std::vector<EncodingChoices> mlx_choices(const Recipe& recipe, std::span<const TypeOverride> overrides) {
  Recipe trial = recipe;
  std::vector<EncodingChoices> choices(recipe.encodings.size());
  for (std::size_t i = 0; i < choices.size(); ++i) {
    Encoding& encoding = trial.encodings[i];
    const bool is_given = find_override(overrides, recipe.target, recipe.layout->tensors[i]) != nullptr;
    for (const std::uint8_t bits : encoding.method == Method::kMlx && !is_given
                                       ? std::vector<std::uint8_t>{2, 3, 4, 5, 6, 8}
                                       : std::vector{encoding.bits}) {
      encoding.bits = bits;
      choices[i].encodings.push_back(encoding);
      choices[i].bytes.push_back(trial.tensor_bytes(i));
    }
  }
  return choices;
}

}  // namespace

std::vector<EncodingChoices> encoding_choices(const Recipe& recipe, std::span<const TypeOverride> overrides) {
  return recipe.target.is_folder() ? mlx_choices(recipe, overrides) : gguf_choices(recipe, overrides);
}

std::vector<Encoding> with_unsearched(std::vector<Encoding> encodings, const OutputTensor& tensor) {
  const bool is_mlx = encodings.front().method == Method::kMlx;
  std::vector<DType> others = is_mlx ? std::vector<DType>() : types_for(tensor);
  std::ranges::copy(kFloatTypes, std::back_inserter(others));
  for (const DType type : others) {
    if (std::ranges::count(encodings, Encoding{type}) == 0) encodings.push_back({type});
  }
  if (!is_mlx && row_length(tensor.view.shape) % 256 == 0)
    encodings.insert(encodings.end(), {{DType::kTQ1_0}, {DType::kTQ2_0}});
  return encodings;
}

void leave_out_slow_types(std::span<EncodingChoices> choices, const Layout& layout, std::uint64_t budget) {
  constexpr double kMostBits = 4.25;
  std::vector<EncodingChoices> quick(choices.size());
  for (std::size_t i = 0; i < choices.size(); ++i) {
    for (std::size_t k = 0; k < choices[i].encodings.size(); ++k) {
      if (choices[i].encodings.size() > 1 && has_codebook(choices[i].encodings[k].type)) continue;
      quick[i].encodings.push_back(choices[i].encodings[k]);
      quick[i].bytes.push_back(choices[i].bytes[k]);
    }
  }
  if (8 * static_cast<double>(budget) > kMostBits * static_cast<double>(layout.values()) &&
      byte_range(quick).first <= budget)
    std::ranges::move(quick, choices.begin());
}

std::pair<std::uint64_t, std::uint64_t> byte_range(std::span<const EncodingChoices> choices) {
  std::pair<std::uint64_t, std::uint64_t> range;
  for (const EncodingChoices& allowed : choices)
    range = {range.first + std::ranges::min(allowed.bytes), range.second + std::ranges::max(allowed.bytes)};
  return range;
}

}  // namespace weigh
