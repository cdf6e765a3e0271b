// Finds a checkpoint's family, and with its help tells what the tensors mean.
#pragma once

#include "core/json_node.h"
#include "formats/checkpoint.h"
#include "model/model.h"

namespace weigh {

Model interpret(Checkpoint checkpoint);

// The model that a config describes, with no files behind it. Throws if its family has no formula.
Model model_from_formula(const JsonNode& config);
// The same for the config of stored weights, in the form that they are stored in.
Model implied_model(const Config& config);

// These two fill in the family's defaults and traits.
Config read_config(const JsonNode& root);
Architecture architecture_from_gguf(const Metadata& metadata);

}  // namespace weigh
