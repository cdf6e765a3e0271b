#include "run/search/allocation.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "base/core/sizes.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "read/model/model.h"
#include "run/calibrate/sensitivity.h"
#include "run/search/knapsack.h"
#include "write/rounding/importance.h"
#include "write/rounding/predicted_error.h"

namespace weigh {
namespace {

// Every value counts alike, but for the matrices that llama.cpp's own mixes favour.
double assumed_sensitivity(const OutputTensor& tensor, bool is_tied) {
  const bool is_favoured = tensor.category == TensorCategory::kHead ||
                           tensor.category == TensorCategory::kValue ||
                           (tensor.category == TensorCategory::kEmbedding && is_tied);
  return static_cast<double>(element_count(tensor.view.shape)) * (is_favoured ? 6 : 1);
}

}  // namespace

std::vector<Options> price_choices(const Model& model, const Layout& layout, const Importance& importance,
                                   const Sensitivities& sensitivities,
                                   std::span<const EncodingChoices> choices, const Monitor& monitor) {
  const bool is_tied =
      std::ranges::count(layout.tensors, TensorCategory::kHead, &OutputTensor::category) == 0;
  // A tensor that no probe covers is taken for the most sensitive.
  double largest = 0;
  for (const auto& [name, sensitivity] : sensitivities) largest = std::max(largest, sensitivity);
  std::vector<Options> items(choices.size());
  tbb::parallel_for(std::size_t{0}, choices.size(), [&](std::size_t i) {
    throw_if_cancelled(monitor.cancel);
    const OutputTensor& tensor = layout.tensors[i];
    const EncodingChoices& allowed = choices[i];
    const auto measured = sensitivities.find(tensor.measured_name());
    const double sensitivity = sensitivities.empty()             ? assumed_sensitivity(tensor, is_tied)
                               : measured == sensitivities.end() ? largest
                                                                 : measured->second;
    const std::vector<double> errors = allowed.encodings.size() > 1
                                           ? predict_errors(model, importance, tensor, allowed.encodings)
                                           : std::vector{0.0};
    for (std::size_t k = 0; k < errors.size(); ++k)
      items[i].push_back({allowed.bytes[k], std::max(sensitivity, 1e-30) * errors[k]});
  });
  return items;
}

std::vector<Encoding> cheapest_encodings(std::span<const Options> items,
                                         std::span<const EncodingChoices> choices, std::uint64_t budget) {
  const std::optional<std::vector<std::size_t>> chosen = choose_options(items, budget);
  if (!chosen) fail("some weights are too large for the types that this size allows. Choose a larger size.");
  return encodings_of(*chosen, choices);
}

std::vector<Encoding> encodings_of(std::span<const std::size_t> picks,
                                   std::span<const EncodingChoices> choices) {
  std::vector<Encoding> encodings(choices.size());
  for (std::size_t i = 0; i < choices.size(); ++i) encodings[i] = choices[i].encodings[picks[i]];
  return encodings;
}

}  // namespace weigh
