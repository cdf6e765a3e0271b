// The config.json that tells loaders how a folder is quantized.
#pragma once

#include <string>

#include "base/core/json_node.h"
#include "plan/recipe/recipe.h"

namespace weigh {

std::string folder_config(const JsonNode& original, const Recipe& recipe);

}  // namespace weigh
