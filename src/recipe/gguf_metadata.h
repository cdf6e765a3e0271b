// The key-values that llama.cpp needs beside a recipe's tensors.
#pragma once

#include <string_view>

#include "formats/metadata.h"
#include "model/tokenizer.h"
#include "recipe/recipe.h"

namespace weigh {

// The keys that are the same for every target. `model` must have a family. Throws for a setting that GGUF
// cannot express.
Metadata model_metadata(const Model& model, const Tokenizer& tokenizer, std::string_view name);

// Adds those that depend on the target.
void add_recipe_metadata(Metadata& metadata, const Recipe& recipe);

}  // namespace weigh
