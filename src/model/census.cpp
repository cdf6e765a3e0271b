#include "model/census.h"

#include <algorithm>
#include <map>
#include <utility>

namespace weigh {
namespace {

// The name is set for Group::kOther alone, so that each unknown tensor gets its own row.
using GroupKey = std::pair<Group, std::string_view>;
using GroupTallies = std::map<GroupKey, Tally>;

void add(Tally& tally, const Tally& more) {
  tally = {checked_add(tally.parameters, more.parameters), checked_add(tally.bytes, more.bytes),
           tally.tensors + more.tensors};
}

std::vector<NamedTally> rows_of(const GroupTallies& groups) {
  std::vector<NamedTally> rows;
  for (const auto& [key, tally] : groups) {
    std::string name(group_name(key.first));
    if (key.first == Group::kOther) name.append(":").append(key.second);
    rows.push_back({std::move(name), tally});
  }
  return rows;
}

std::vector<NamedTally> largest_first(const std::map<std::string_view, Tally>& tallies) {
  std::vector<NamedTally> rows;
  rows.reserve(tallies.size());
  for (const auto& [name, tally] : tallies) rows.push_back({std::string(name), tally});
  std::ranges::stable_sort(rows, std::greater(), [](const NamedTally& row) { return row.tally.bytes; });
  return rows;
}

void count_parameters(const GroupTallies& groups, const Architecture& architecture, Census& census) {
  const auto in = [&](Group group) {
    const auto found = groups.find({group, {}});
    return found == groups.end() ? 0 : found->second.parameters;
  };
  Tally all;
  for (const auto& [key, tally] : groups) add(all, tally);
  census.bytes = all.bytes;
  ParameterCounts& counts = census.parameters;
  counts = {.total = all.parameters,
            .vision = in(Group::kVision),
            .audio = in(Group::kAudio),
            .mtp = in(Group::kMtp)};
  counts.backbone = counts.total - counts.vision - counts.audio - counts.mtp;
  counts.active = counts.backbone;

  const std::uint64_t routed = in(Group::kExperts);
  if (architecture.experts_used > 0 && architecture.experts_used <= architecture.experts) {
    counts.active -= routed / architecture.experts * (architecture.experts - architecture.experts_used);
  } else if (routed > 0) {
    census.warnings.emplace_back(
        "No config says how many experts a token uses, so all count as active. Put config.json beside the "
        "weights.");
  }
}

}  // namespace

Census take_census(const Model& model) {
  GroupTallies groups;
  std::map<std::int32_t, GroupTallies> layers;
  std::map<std::string_view, Tally> types;
  std::map<std::string_view, Tally> not_parameters;
  for (const Weight& weight : model.weights) {
    const Role& role = weight.role;
    const Tally tally{role.standing == Standing::kParameter ? element_count(weight.shape) : 0, weight.bytes,
                      1};
    const GroupKey key(role.group, role.group == Group::kOther ? weight.name : std::string_view());
    add(groups[key], tally);
    add(types[dtype_name(model.checkpoint.tensors[weight.tensor].type)], tally);
    if (role.layer != kNoLayer) add(layers[role.layer][key], tally);
    if (role.standing != Standing::kParameter) {
      add(not_parameters[role.standing == Standing::kCopy ? "copies" : "buffers"], tally);
    }
  }

  Census census{.groups = rows_of(groups),
                .types = largest_first(types),
                .not_parameters = largest_first(not_parameters)};
  count_parameters(groups, model.architecture, census);
  for (const auto& [index, tallies] : layers) {
    LayerCensus& layer = census.layers.emplace_back(LayerCensus{.index = index, .groups = rows_of(tallies)});
    if (std::cmp_less(index, model.architecture.layers.size()))
      layer.mixer = model.architecture.layers[index].mixer;
    for (const NamedTally& group : layer.groups) add(layer.total, group.tally);
  }
  return census;
}

}  // namespace weigh
