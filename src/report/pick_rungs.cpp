#include "report/pick_rungs.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "fit/plan.h"
#include "fit/quants.h"
#include "model/model.h"
#include "recipe/folder_layout.h"
#include "recipe/folder_recipe.h"
#include "recipe/layout.h"
#include "recipe/recipe.h"
#include "recipe/targets.h"
#include "report/sizing.h"
#include "search/allocation.h"

namespace weigh {
namespace {

// About 4% of the size, and a third of the divergence.
constexpr double kBitsPerRung = 0.2;

std::vector<Rung> named_rungs(const Model& model, const Setting& setting,
                              const std::vector<std::string>& targets) {
  const std::vector<QuantWeights> quants = possible_quants(model, setting.workload.runtime).quants;
  std::vector<Rung> rungs;
  for (const std::string& name : targets) {
    const FolderTarget* folder = find_folder_target(name);
    const auto quant = std::ranges::find(quants, folder != nullptr ? folder->name : find_target(name).name,
                                         &QuantWeights::quant);
    if (quant != quants.end() && !quant->obstacle.empty())
      fail("this model cannot become {}: {}. Change --to or --runtime.", name, quant->obstacle);
    if (quant == quants.end() || !quant->is_written)
      fail_usage("weigh does not write {} for {}. Change --to or --runtime.", name,
                 runtime_name(setting.workload.runtime));
    if (plan_option(*quant, model.architecture, setting).fits() &&
        std::ranges::count(rungs, quant->quant, &Rung::target) == 0)
      rungs.push_back({quant->quant, std::nullopt, quant->bytes, quant->bits_per_weight()});
  }
  std::ranges::stable_sort(rungs, {}, &Rung::bytes);
  return rungs;
}

}  // namespace

std::vector<Rung> fitting_rungs(const Model& model, const Setting& setting,
                                const std::vector<std::string>& targets) {
  const Runtime runtime = setting.workload.runtime;
  if (!targets.empty()) return named_rungs(model, setting, targets);
  if (runtime == Runtime::kVllm)
    return named_rungs(model, setting, {"gptq", setting.device.has_fp8 ? "fp8" : "int8"});

  const bool is_mlx = runtime == Runtime::kMlx;
  const auto layout =
      std::make_shared<const Layout>(is_mlx ? folder_layout(model, runtime) : gguf_layout(model));
  const SizingProblem problem{
      model, *layout,
      is_mlx ? mlx_menus(make_folder_recipe(model, layout, *find_folder_target("mlx-4bit")))
             : gguf_menus(make_recipe(layout, find_target("F16")), {})};
  const double bytes_per_bit = static_cast<double>(problem.values()) / 8;
  const auto sized = [&](double bits) {
    return Rung{is_mlx ? "mlx" : "gguf", bits, static_cast<std::uint64_t>(bits * bytes_per_bit), bits};
  };
  const double least = static_cast<double>(byte_range(problem.menus).first + 1) / bytes_per_bit;
  // Eight bits lose next to nothing, so the ladder ends there.
  std::vector<Rung> top = named_rungs(model, setting, {is_mlx ? "mlx-8bit" : "Q8_0"});
  if (top.empty())
    top = {sized(std::floor(100 * static_cast<double>(weights_limit(model, setting)) / bytes_per_bit) / 100)};
  std::vector<Rung> rungs;
  for (int step = static_cast<int>(std::ceil(least / kBitsPerRung));
       (step + 0.5) * kBitsPerRung < top.front().bits_per_weight; ++step) {
    if (const Rung rung = sized(step * kBitsPerRung); rung.bytes <= weights_limit(model, setting))
      rungs.push_back(rung);
  }
  if (top.front().bits_per_weight >= least) rungs.push_back(top.front());
  return rungs;
}

}  // namespace weigh
