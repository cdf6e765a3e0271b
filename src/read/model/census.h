// Adds a model's weights up.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "read/model/roles.h"

namespace weigh {

struct Model;
struct Weight;

struct Tally {
  std::uint64_t parameters = 0;
  std::uint64_t bytes = 0;
  std::uint64_t tensors = 0;

  bool operator==(const Tally&) const = default;
};

struct NamedTally {
  std::string name;
  Tally tally;

  bool operator==(const NamedTally&) const = default;
};

struct ParameterCounts {
  std::uint64_t total = 0;     // every parameter once
  std::uint64_t backbone = 0;  // total less MTP, vision and audio
  std::uint64_t active = 0;    // backbone less the routed experts that a token does not use
  std::uint64_t vision = 0;
  std::uint64_t audio = 0;
  std::uint64_t mtp = 0;
};

struct LayerCensus {
  std::string stack;  // the list that it is in, such as "model.layers"; most models have one
  std::int32_t index = 0;
  Mixer mixer = Mixer::kUnknown;
  Tally total;
  std::vector<NamedTally> groups;
};

struct Census {
  ParameterCounts parameters;
  std::uint64_t bytes = 0;
  std::vector<NamedTally> groups;          // in Group's order; what matches nothing is "other:NAME"
  std::vector<NamedTally> types;           // largest first
  std::vector<NamedTally> not_parameters;  // bytes among the groups' that hold no parameters, by reason
  std::vector<LayerCensus> layers;
  std::vector<std::string> warnings;
};

Census take_census(const Model& model);

std::uint64_t parameters_of(const Weight& weight);
// "BF16", "Q4_K", "GPTQ 4-bit"
std::string storage_name(const Model& model, const Weight& weight);
// "attention", or "other:NAME"
std::string group_label(const Weight& weight);

}  // namespace weigh
