#include "search/choices.h"

#include <algorithm>
#include <array>

#include "core/dtype.h"
#include "core/sizes.h"
#include "formats/gguf.h"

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

std::vector<EncodingChoices> gguf_choices(const Recipe& recipe, std::span<const TypeOverride> overrides) {
  std::vector<EncodingChoices> choices;
  for (const OutputTensor& tensor : recipe.layout->tensors) {
    const bool is_given = tensor.fixed_type || std::ranges::any_of(overrides, [&](const TypeOverride& wish) {
                            return wish.pattern.is_found_in(tensor.name);
                          });
    EncodingChoices allowed;
    for (const DType type :
         is_given ? std::vector{recipe.encodings[choices.size()].type} : types_for(tensor)) {
      allowed.encodings.push_back({type});
      allowed.bytes.push_back(
          round_up(stored_bytes(type, element_count(tensor.view.shape)), kGgufDefaultAlignment));
    }
    choices.push_back(std::move(allowed));
  }
  return choices;
}

std::vector<EncodingChoices> mlx_choices(const Recipe& recipe) {
  Recipe trial = recipe;
  std::vector<EncodingChoices> choices(recipe.encodings.size());
  for (std::size_t i = 0; i < choices.size(); ++i) {
    Encoding& encoding = trial.encodings[i];
    for (const std::uint8_t bits : encoding.method == Method::kMlx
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
  return recipe.target.is_folder() ? mlx_choices(recipe) : gguf_choices(recipe, overrides);
}

std::pair<std::uint64_t, std::uint64_t> byte_range(std::span<const EncodingChoices> choices) {
  std::pair<std::uint64_t, std::uint64_t> range;
  for (const EncodingChoices& allowed : choices)
    range = {range.first + std::ranges::min(allowed.bytes), range.second + std::ranges::max(allowed.bytes)};
  return range;
}

}  // namespace weigh
