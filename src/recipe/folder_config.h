// The config.json that tells loaders how a folder is quantized.
#pragma once

#include <string>

#include "core/json_node.h"
#include "recipe/recipe.h"

namespace weigh {

std::string folder_config(const JsonNode& original, const Recipe& recipe);

}  // namespace weigh
