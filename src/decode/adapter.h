// Merges a PEFT LoRA adapter into a model, as a description: the sums are done when rows are read.
#pragma once

#include "core/json_node.h"
#include "formats/checkpoint.h"
#include "model/model.h"

namespace weigh {

// `adapter` holds adapter_model's tensors, and `settings` is adapter_config.json. Its files and tensors join
// the model's. Throws unless each of them has a place there.
void attach_adapter(Model& model, const Checkpoint& adapter, const JsonNode& settings);

}  // namespace weigh
