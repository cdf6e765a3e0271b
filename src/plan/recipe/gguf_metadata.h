// The key-values that llama.cpp needs beside a recipe's tensors.
#pragma once

#include <string>
#include <vector>

#include "plan/recipe/output.h"
#include "plan/recipe/recipe.h"
#include "read/formats/metadata.h"
#include "read/source/source.h"
#include "read/tokenizer/tokenizer.h"

namespace weigh {

// The keys that are the same for every target. Throws if the tokenizer does not fit the embedding.
Metadata model_metadata(const Model& model, const Layout& layout, Tokenizer tokenizer,
                        const std::string& name, std::vector<std::string>& warnings);

// The same for a model that is a GGUF already: its keys, less those about the files that it came in.
Metadata inherited_metadata(const Model& model, const std::string& pre_tokenizer = {});

// Whichever of the two suits the source. `pre_tokenizer` may be empty.
Metadata source_metadata(const Source& source, const Layout& layout, const std::string& pre_tokenizer,
                         bool needs_tokenizer, std::vector<std::string>& warnings);

// Adds the keys that depend on the target and the run.
void add_recipe_metadata(Metadata& metadata, const Recipe& recipe, const Provenance& provenance);

}  // namespace weigh
