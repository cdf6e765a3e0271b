// The key-values that llama.cpp needs beside a recipe's tensors.
#pragma once

#include <string>
#include <string_view>

#include "formats/imatrix.h"
#include "formats/metadata.h"
#include "model/tokenizer.h"
#include "recipe/recipe.h"

namespace weigh {

// The keys that are the same for every target. Throws if the tokenizer does not fit the embedding.
Metadata model_metadata(const Model& model, const Layout& layout, Tokenizer tokenizer,
                        const std::string& name, std::vector<std::string>& warnings);

// The same for a model that is a GGUF already: its keys, less those about the files that it came in.
Metadata inherited_metadata(const Model& model);

// Where a file comes from and how it was made.
struct Provenance {
  std::string source;
  std::string revision;
  std::string options;  // those beside the target that change the bytes, as they are typed
  const Imatrix* imatrix = nullptr;
};

// Adds the keys that depend on the target and the run.
void add_recipe_metadata(Metadata& metadata, const Recipe& recipe, const Provenance& provenance);

}  // namespace weigh
