// A GGUF's tensors in transformers' form again.
#pragma once

#include "base/core/json_node.h"
#include "plan/recipe/layout.h"
#include "read/model/model.h"

namespace weigh {

// `config` is the original's. Throws for a tensor that is missing, or that GGUF has changed for good.
Layout restored_layout(const Model& gguf, const JsonNode& config);

}  // namespace weigh
