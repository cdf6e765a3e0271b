// A checkpoint and what its tensors mean.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/checkpoint.h"
#include "model/architecture.h"
#include "model/config.h"
#include "model/packing.h"
#include "model/roles.h"

namespace weigh {

// One logical tensor, however it is stored.
struct Weight {
  std::string name;          // as it would be called unquantized: "P.weight" for GPTQ's "P.qweight"
  Shape shape;               // of the values that it stands for; flat where the header does not tell it
  std::uint64_t bytes = 0;   // its scales and other companions included
  std::uint32_t tensor = 0;  // index into Checkpoint::tensors
  Role role;
  Packing packing;
};

struct Model {
  Checkpoint checkpoint;
  Config config;
  Architecture architecture;
  std::vector<Weight> weights;
};

Model interpret(Checkpoint checkpoint);

// The model that a config describes, with no files behind it. Throws if its family has no formula.
Model model_from_formula(const JsonNode& config);

}  // namespace weigh
