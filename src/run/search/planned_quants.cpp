#include "run/search/planned_quants.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "plan/fit/plan.h"
#include "plan/fit/quants.h"
#include "plan/recipe/concerns.h"
#include "plan/recipe/folder_layout.h"
#include "plan/recipe/folder_recipe.h"
#include "plan/recipe/layout.h"
#include "plan/recipe/recipe.h"
#include "plan/recipe/targets.h"
#include "read/model/model.h"
#include "run/search/choices.h"
#include "run/search/sizing.h"

namespace weigh {
namespace {

// About 4% of the size, and a third of the divergence.
constexpr double kBitsPerStep = 0.2;

std::vector<PlannedQuant> named_quants(const Model& model, const Setting& setting,
                                       const std::vector<std::string>& targets) {
  const std::vector<QuantWeights> quants = possible_quants(model, setting.workload.runtime).quants;
  std::vector<PlannedQuant> planned;
  for (const std::string& name : targets) {
    const auto quant = std::ranges::find(quants, find_target(name).name, &QuantWeights::quant);
    // The user may allow a folder that is only in doubt.
    const bool is_in_doubt = quant != quants.end() && !quant->obstacle.empty() &&
                             quant->obstacle == doubt_of_folder(model, find_target(name));
    if (quant != quants.end() && !quant->obstacle.empty() && !is_in_doubt)
      fail("this model cannot become {}: {}. Change --to or --runtime.", name, quant->obstacle);
    if (quant == quants.end() || !(quant->is_written || is_in_doubt))
      fail_usage("weigh does not write {} for {}. Change --to or --runtime.", name,
                 runtime_name(setting.workload.runtime));
    if (plan_option(*quant, model.architecture, setting).fits() &&
        std::ranges::count(planned, quant->quant, &PlannedQuant::target) == 0)
      planned.push_back({quant->quant, std::nullopt, quant->bytes, quant->bits_per_weight()});
  }
  std::ranges::stable_sort(planned, {}, &PlannedQuant::bytes);
  return planned;
}

}  // namespace

std::vector<PlannedQuant> fitting_quants(const Model& model, const Setting& setting,
                                         const std::vector<std::string>& targets) {
  const Runtime runtime = setting.workload.runtime;
  if (!targets.empty()) return named_quants(model, setting, targets);
  if (runtime == Runtime::kVllm)
    return named_quants(model, setting, {"gptq", setting.device.has_fp8 ? "fp8" : "int8"});

  const bool is_mlx = runtime == Runtime::kMlx;
  const auto layout =
      std::make_shared<const Layout>(is_mlx ? folder_layout(model, runtime) : gguf_layout(model));
  const Recipe recipe = is_mlx ? make_folder_recipe(model, layout, find_target("mlx-4bit"))
                               : make_recipe(layout, find_target("F16"));
  const double bytes_per_bit = static_cast<double>(layout->values()) / 8;
  const auto sized = [&](double bits) {
    return PlannedQuant{is_mlx ? "mlx" : "gguf", bits, static_cast<std::uint64_t>(bits * bytes_per_bit),
                        bits};
  };
  const double least = static_cast<double>(byte_range(encoding_choices(recipe)).first + 1) / bytes_per_bit;
  // Eight bits lose next to nothing, so no larger one is tried.
  std::vector<PlannedQuant> top = named_quants(model, setting, {is_mlx ? "mlx-8bit" : "Q8_0"});
  if (top.empty())
    top = {sized(std::floor(100 * static_cast<double>(weights_limit(model, setting)) / bytes_per_bit) / 100)};
  std::vector<PlannedQuant> planned;
  for (int step = static_cast<int>(std::ceil(least / kBitsPerStep));
       (step + 0.5) * kBitsPerStep < top.front().bits_per_weight; ++step) {
    if (const PlannedQuant mix = sized(step * kBitsPerStep); mix.bytes <= weights_limit(model, setting))
      planned.push_back(mix);
  }
  if (top.front().bits_per_weight >= least) planned.push_back(top.front());
  return planned;
}

}  // namespace weigh
