// PEFT's layer_replication, which builds a deeper model from ranges of the base's layers.
#pragma once

#include "read/adapter/adapter.h"
#include "read/model/model.h"

namespace weigh {

// Does nothing unless the adapter asks for it.
void replicate_layers(Model& model, const Adapter& adapter);

}  // namespace weigh
