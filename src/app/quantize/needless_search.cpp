#include "app/quantize/needless_search.h"

#include <memory>

#include "plan/fit/plan.h"
#include "plan/fit/setting.h"

namespace weigh {

std::optional<QuantizeRequest> without_needless_search(const QuantizeRequest& request, const Order& order,
                                                       const Source& source) {
  const Model& model = source.model;
  if (!request.size.names_device() || order.targets.front().is_folder() || !request.tensor_types.empty() ||
      is_quantized(model) != model.architecture.traits.is_released_in_mxfp4 ||
      !obstacle_to_planning(model.architecture).empty())
    return std::nullopt;
  std::vector<std::string> unshown_warnings;
  const Setting setting = setting_for(model, request.size.setting, unshown_warnings);
  QuantizeRequest named = request;
  named.targets = {is_quantized(model) ? "MXFP4_MOE" : "Q8_0"};
  named.size = {.setting = {.context_tokens = setting.workload.context_tokens}};
  const Recipe recipe =
      make_recipe(std::make_shared<const Layout>(gguf_layout(model)), find_target(named.targets.front()));
  const FitOption option = plan_option(recipe_weights(model, recipe), model.architecture, setting);
  // Even if it is tight, since a search would only fill the rest.
  return option.fits() && !option.offload ? std::optional(named) : std::nullopt;
}

}  // namespace weigh
