// Resolves stored tensors into the weights that they stand for.
#pragma once

#include "model/model.h"

namespace weigh {

// Fills model.weights. Every stored tensor becomes a weight, or a companion of one. What cannot be told
// from the headers adds to the checkpoint's warnings.
void resolve_weights(Model& model);

// The settings of whatever quantized the model; missing when there are none.
JsonNode quantization_config(const Model& model);

// The companion of `weight` whose name ends in one of `endings`, or null.
const StoredTensor* find_companion(const Checkpoint& checkpoint, const Weight& weight,
                                   std::initializer_list<std::string_view> endings);

// The JSON that bitsandbytes keeps in a tensor beside a 4-bit weight.
JsonNode read_quant_state(const Checkpoint& checkpoint, const Weight& weight);

// Gives flattened weights their shapes, which takes a few bytes of tensor data for each.
void read_hidden_shapes(Model& model);

}  // namespace weigh
