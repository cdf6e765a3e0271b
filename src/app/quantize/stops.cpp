#include "app/quantize/stops.h"

#include <fmt/format.h>

#include "app/quantize/tunings.h"
#include "plan/recipe/concerns.h"

namespace weigh {
namespace {

bool writes_a_file(const QuantizeRequest& request) {
  return !request.dry_run || !request.recipe_output.empty();
}

}  // namespace

void stop_unless_allowed(const QuantizeRequest& request, const Order& order, const Source& source,
                         std::span<const Draft> drafts, std::vector<std::string>& warnings) {
  Intent intent{.with_projector = request.with_projector,
                .rounds_quantized_weights = order.saved || request.size.is_given()};
  for (const Draft& draft : drafts) {
    intent.is_gguf |= !draft.recipe.target.is_folder();
    intent.rounds_quantized_weights |= rounds_quantized_weights(source.model, draft.recipe);
  }
  std::vector<Concern> concerns = concerns_of(source, intent);
  for (const Target& target : order.targets)
    std::ranges::move(concerns_of_folder(source.model, target), std::back_inserter(concerns));
  if (const std::string lack = lack_of_calibration(request, order, source); !lack.empty())
    concerns.push_back({Allowance::kUncalibrated, lack});
  heed(concerns, source, writes_a_file(request), warnings);
}

void stop_for_unmeasured(const QuantizeRequest& request, const Source& source, const Recipe& recipe,
                         const Imatrix& imatrix, std::vector<std::string>& warnings) {
  for (std::size_t index = 0; index < recipe.encodings.size(); ++index) {
    const OutputTensor& tensor = recipe.layout->tensors[index];
    const std::string_view type = dtype_name(recipe.encodings[index].type);
    if (tensor.layer == kNoLayer || tensor.is_mtp || !needs_importance(type) ||
        imatrix.entries.contains(tensor.measured_name()))
      continue;
    const Concern concern{
        Allowance::kUncalibrated,
        fmt::format(
            "The imatrix lacks {}, and its type {} loses much without one. Replace --imatrix by --calibrate.",
            tensor.name, type)};
    return heed({&concern, 1}, source, writes_a_file(request), warnings);
  }
}

}  // namespace weigh
