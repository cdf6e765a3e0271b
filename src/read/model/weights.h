// Resolves stored tensors into the weights that they stand for.
#pragma once

#include "read/model/model.h"

namespace weigh {

// Fills model.weights. Every stored tensor becomes a weight, or a companion of one. What cannot be told
// from the headers adds to the checkpoint's warnings.
void resolve_weights(Model& model);

// Gives flattened weights their shapes, which takes a few bytes of tensor data for each.
void read_hidden_shapes(Model& model);

}  // namespace weigh
