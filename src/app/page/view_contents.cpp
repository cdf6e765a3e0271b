// A model's tensors and layers for the page. Whatever repeats is said once.

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "app/page/view_parts.h"
#include "app/report/inspect.h"
#include "app/report/json_output.h"
#include "base/core/sizes.h"
#include "base/core/text.h"
#include "read/model/architecture.h"
#include "read/model/arithmetic.h"
#include "read/model/census.h"
#include "read/model/folding.h"
#include "read/model/model.h"
#include "read/model/roles.h"
#include "read/source/source.h"

namespace weigh {
namespace {

constexpr std::size_t kMostProducts = 12;  // a longer sum explains nothing

using WeightsByGroup = std::map<Group, std::vector<const Weight*>>;

Json::Value runs_json(const NumberRuns& runs) {
  return json_list(runs, [](const NumberRun& run) { return json(Shape{run.first, run.last, run.step}); });
}

// A routed expert's weights are used by only some tokens, so its share of them may be a fraction.
Json::Value active_json(const Weight& weight, const Architecture& architecture) {
  const std::uint64_t parameters = is_backbone(weight.role.group) ? parameters_of(weight) : 0;
  const bool is_routed = weight.role.group == Group::kExperts && architecture.experts_used > 0 &&
                         architecture.experts_used <= architecture.experts;
  if (!is_routed) return json(parameters);
  return static_cast<double>(parameters) * static_cast<double>(architecture.experts_used) /
         static_cast<double>(architecture.experts);
}

std::vector<std::uint32_t> tensors_of(const Weight& weight) {
  std::vector<std::uint32_t> indices = weight.packing.companions;
  indices.insert(indices.begin(), weight.tensor);
  return indices;
}

// The ends of the names that a packed weight has in its files.
Json::Value stored_names_json(const Model& model, const Weight& weight) {
  const std::string module = weight.name.substr(0, weight.name.rfind('.') + 1);
  return json_list(tensors_of(weight), [&](std::uint32_t index) {
    const std::string& name = model.checkpoint.tensors[index].name;
    return printable(name.substr(name.starts_with(module) ? module.size() : 0));
  });
}

// For each stretch of members that lie in the same files: its length, then those files.
Json::Value files_json(const Model& model, const FoldedWeights& row) {
  std::vector<std::pair<std::uint64_t, std::set<std::uint64_t>>> stretches;
  for (const Weight* weight : row.members) {
    std::set<std::uint64_t> files;
    for (const std::uint32_t index : tensors_of(*weight)) files.insert(model.checkpoint.tensors[index].file);
    if (stretches.empty() || stretches.back().second != files) stretches.emplace_back(0, std::move(files));
    ++stretches.back().first;
  }
  return json_list(stretches, [](const auto& stretch) {
    Json::Value list;
    list.append(json(stretch.first));
    for (const std::uint64_t file : stretch.second) list.append(json(file));
    return list;
  });
}

Json::Value tensors_json(const Model& model, const FoldedWeights& row) {
  constexpr auto kStandings = std::to_array<const char*>({"", "buffer", "copy", "router bias", "scale"});
  const Weight& weight = *row.sample;
  Json::Value object;
  object["parts"] = json_list(row.parts, printable);
  object["axes"] = json_list(row.axes, runs_json);
  if (weight.role.layer != kNoLayer)
    object["stack"] = printable(weight.name.substr(0, weight.role.stack_length));
  object["group"] = json(group_name(weight.role.group));
  object["type"] = storage_name(model, weight);
  object["shape"] = json(weight.shape);
  object["parameters"] = json(parameters_of(weight));
  object["active"] = active_json(weight, model.architecture);
  object["bytes"] = json(weight.bytes);
  if (!weight.packing.companions.empty() || model.checkpoint.tensors[weight.tensor].name != weight.name)
    object["stored"] = stored_names_json(model, weight);
  if (model.checkpoint.files.size() > 1) object["files"] = files_json(model, row);
  if (weight.role.standing != Standing::kParameter)
    object["standing"] = kStandings[static_cast<std::size_t>(weight.role.standing)];
  return object;
}

Json::Value arithmetic_json(const WeightsByGroup& groups, const Architecture& architecture) {
  const auto factor_json = [](const Multiplicand& factor) {
    Json::Value pair;
    pair.append(json(factor.number));
    pair.append(json(factor.meaning));
    return pair;
  };
  Json::Value object(Json::objectValue);
  for (const auto& [group, weights] : groups) {
    const std::vector<Product> products = arithmetic_of(weights, architecture);
    if (products.size() > kMostProducts) continue;
    object[std::string(group_name(group))] =
        json_list(products, [&](const Product& product) { return json_list(product, factor_json); });
  }
  return object;
}

Json::Value layer_kind_json(const LayerCensus& layer, const WeightsByGroup& groups,
                            const Architecture& architecture) {
  Json::Value object;
  object["stack"] = printable(layer.stack);
  object["mixer"] = json(mixer_name(layer.mixer));
  object["arithmetic"] = arithmetic_json(groups, architecture);
  if (std::cmp_less(layer.index, architecture.layers.size())) {
    const LayerFigures& figures = architecture.layers[layer.index];
    object["heads"] = json(figures.heads);
    object["kv_heads"] = json(figures.kv_heads);
    object["window"] = json(figures.window);
  }
  return object;
}

}  // namespace

void add_contents(const InspectReport& contents, Json::Value& model) {
  const Model& stored = contents.source->model;
  model["tensors"] =
      json_list(fold_weights(stored), [&](const FoldedWeights& row) { return tensors_json(stored, row); });

  model["files"] =
      json_list(stored.checkpoint.files, [](const WeightFile& file) { return printable(file.path); });

  WeightsByGroup outside_layers;
  std::map<std::pair<std::string_view, std::int32_t>, WeightsByGroup> in_layers;
  for (const Weight& weight : stored.weights) {
    const Role& role = weight.role;
    const std::string_view stack = std::string_view(weight.name).substr(0, role.stack_length);
    (role.layer == kNoLayer ? outside_layers : in_layers[{stack, role.layer}])[role.group].push_back(&weight);
  }
  model["arithmetic"] = arithmetic_json(outside_layers, stored.architecture);

  std::map<Json::Value, std::vector<std::uint32_t>> indices_by_kind;
  for (const LayerCensus& layer : contents.census.layers) {
    indices_by_kind[layer_kind_json(layer, in_layers[{layer.stack, layer.index}], stored.architecture)]
        .push_back(layer.index);
  }
  model["layers"] = Json::arrayValue;
  for (const auto& [kind, indices] : indices_by_kind)
    model["layers"].append(kind)["indices"] = runs_json(runs_of(indices));
}

}  // namespace weigh
