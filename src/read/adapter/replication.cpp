#include "read/adapter/replication.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/families/common/interpret.h"

namespace weigh {
namespace {

// The base's layer for each new one.
std::vector<std::uint64_t> origins_in(const JsonNode& ranges, std::uint64_t layers) {
  std::vector<std::uint64_t> origins;
  for (const JsonNode& range : ranges.items()) {
    const std::vector<JsonNode> ends = range.items();
    if (ends.size() != 2 || ends[1].count() > layers || origins.size() > kMaxLayers)
      fail("{} is no range of this model's {} layers. Name the model that the adapter was trained on.",
           range.where(), layers);
    for (std::uint64_t layer = ends[0].count(); layer < ends[1].count(); ++layer) origins.push_back(layer);
  }
  return origins;
}

}  // namespace

void replicate_layers(Model& model, const Adapter& adapter) {
  const std::vector<std::uint64_t> origins =
      origins_in(adapter.settings["layer_replication"], model.architecture.layers.size());
  if (origins.empty()) return;
  const auto first = std::ranges::find_if(model.weights, [](const Weight& weight) {
    return weight.role.layer != kNoLayer && is_backbone(weight.role.group);
  });
  if (first == model.weights.end() || !model.config["num_hidden_layers"])
    fail("weigh cannot replicate the layers of this kind of model. Merge this adapter with PEFT.");
  const std::string stack = first->name.substr(0, first->role.stack_length + 1);

  if (const std::vector<JsonNode> kinds = model.config["layer_types"].items(); !kinds.empty()) {
    std::vector<std::string> repeated;
    repeated.reserve(origins.size());
    for (const std::uint64_t layer : origins)
      repeated.push_back(kinds[std::min<std::size_t>(layer, kinds.size() - 1)].dump());
    edit_config(model, "layer_types", "[" + join(repeated, ",") + "]");
  }
  edit_config(model, "num_hidden_layers", std::to_string(origins.size()));
  rename_tensors(model, [&](const std::string& name) {
    const std::size_t end = name.find('.', stack.size());
    if (!name.starts_with(stack) || end == std::string::npos) return std::vector{name};
    std::vector<std::string> names;
    for (std::size_t layer = 0; layer < origins.size(); ++layer) {
      if (parse_unsigned(name.substr(stack.size(), end - stack.size())) == origins[layer])
        names.push_back(fmt::format("{}{}{}", stack, layer, name.substr(end)));
    }
    return names;
  });
}

}  // namespace weigh
