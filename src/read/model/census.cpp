#include "read/model/census.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/core/text.h"
#include "base/core/units.h"
#include "read/model/model.h"

namespace weigh {
namespace {

// The name is set for Group::kOther alone, so that each unknown tensor gets its own row.
using GroupKey = std::pair<Group, std::string_view>;
using GroupTallies = std::map<GroupKey, Tally>;
using TalliesByName = std::map<std::string, Tally>;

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

std::vector<NamedTally> largest_first(const TalliesByName& tallies) {
  std::vector<NamedTally> rows;
  rows.reserve(tallies.size());
  for (const auto& [name, tally] : tallies) rows.push_back({name, tally});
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

// Sizes that a file declares are only claims.
void check_declared_total(const Model& model, Census& census) {
  const Metadata& metadata = model.checkpoint.metadata;
  const std::uint64_t declared = metadata.count_or(
      "total_parameters", parse_unsigned(metadata.text_or("total_parameters", "")).value_or(0));
  if (declared == 0 || declared == census.parameters.total || declared == census.parameters.backbone) return;
  census.warnings.push_back(
      fmt::format("The files declare {} parameters, but their headers hold {}. The headers count.",
                  format_exact(declared), format_exact(census.parameters.total)));
}

std::string_view reason_for(Standing standing) {
  constexpr auto kReasons =
      std::to_array<std::string_view>({"", "buffers", "copies", "router biases", "scales"});
  return kReasons[static_cast<std::size_t>(standing)];
}

using LayerKey = std::pair<std::string_view, std::int32_t>;

void add_layers(const std::map<LayerKey, GroupTallies>& layers, const Architecture& architecture,
                Census& census) {
  for (const auto& [key, tallies] : layers) {
    LayerCensus layer{.stack = std::string(key.first), .index = key.second, .groups = rows_of(tallies)};
    if (std::cmp_less(layer.index, architecture.layers.size()))
      layer.mixer = architecture.layers[layer.index].mixer;
    for (const NamedTally& group : layer.groups) add(layer.total, group.tally);
    census.layers.push_back(std::move(layer));
  }
}

}  // namespace

std::uint64_t parameters_of(const Weight& weight) {
  return weight.role.standing == Standing::kParameter ? element_count(weight.shape) : 0;
}

std::string storage_name(const Model& model, const Weight& weight) {
  const Packing& packing = weight.packing;
  const std::string_view scheme = scheme_name(packing.scheme);
  switch (packing.scheme) {
    case Scheme::kPlain:
    case Scheme::kScaled:
      return std::string(dtype_name(model.checkpoint.tensors[weight.tensor].type));
    case Scheme::kMxfp4:
    case Scheme::kMxfp8:
    case Scheme::kNvfp4:
    case Scheme::kExl2:
      return std::string(scheme);
    default:
      return fmt::format("{} {}-bit", scheme, packing.bits);
  }
}

std::string group_label(const Weight& weight) {
  return weight.role.group == Group::kOther ? "other:" + weight.name
                                            : std::string(group_name(weight.role.group));
}

Census take_census(const Model& model) {
  GroupTallies groups;
  std::map<LayerKey, GroupTallies> layers;
  TalliesByName types;
  TalliesByName not_parameters;
  for (const Weight& weight : model.weights) {
    const Role& role = weight.role;
    const std::uint64_t companions = weight.packing.companions.size();
    const Tally tally{parameters_of(weight), weight.bytes, 1 + companions};
    const GroupKey key(role.group, role.group == Group::kOther ? weight.name : std::string_view());
    add(groups[key], tally);
    add(types[storage_name(model, weight)], tally);
    if (role.layer != kNoLayer)
      add(layers[{std::string_view(weight.name).substr(0, role.stack_length), role.layer}][key], tally);
    if (role.standing != Standing::kParameter) {
      add(not_parameters[std::string(reason_for(role.standing))], tally);
    } else if (companions > 0) {
      const std::uint64_t scale_bytes = weight.bytes - model.checkpoint.tensors[weight.tensor].bytes;
      add(not_parameters[std::string(reason_for(Standing::kScale))], {0, scale_bytes, companions});
    }
  }

  Census census{.groups = rows_of(groups),
                .types = largest_first(types),
                .not_parameters = largest_first(not_parameters)};
  count_parameters(groups, model.architecture, census);
  check_declared_total(model, census);
  add_layers(layers, model.architecture, census);
  return census;
}

}  // namespace weigh
