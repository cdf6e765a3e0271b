// A checkpoint and what its tensors mean.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "read/formats/checkpoint.h"
#include "read/model/architecture.h"
#include "read/model/config.h"
#include "read/model/packing.h"
#include "read/model/roles.h"
#include "read/model/update.h"
#include "read/model/view.h"

namespace weigh {

// One logical tensor, however it is stored.
struct Weight {
  std::string name;          // as it would be called unquantized: "P.weight" for GPTQ's "P.qweight"
  Shape shape;               // of the values that it stands for; flat where the header does not tell it
  std::uint64_t bytes = 0;   // its scales and other companions included
  std::uint32_t tensor = 0;  // index into Checkpoint::tensors
  Role role;
  Packing packing;
  std::unique_ptr<const Update> update;
};

struct Model {
  Checkpoint checkpoint;
  Config config;
  Architecture architecture;
  std::vector<Weight> weights;
};

inline bool is_gguf(const Model& model) { return model.checkpoint.format == Format::kGguf; }

// True if any matrix has fewer than 16 bits a value.
bool is_quantized(const Model& model);

// Weight number `index` as it is.
View whole_view(const Weight& weight, std::uint32_t index);

// Null if there is none. The head may be a copy.
const Weight* token_embedding(const Model& model);
const Weight* output_head(const Model& model);

}  // namespace weigh
