// Tells a folder's loaders how its matrices are packed, and which are not.
#pragma once

#include <string>

#include "base/core/json_node.h"
#include "plan/recipe/recipe.h"

namespace weigh {

// As JSON, for a recipe that packs something. `original` is the source's config.
std::string quantization_config(const JsonNode& original, const Recipe& recipe);

}  // namespace weigh
