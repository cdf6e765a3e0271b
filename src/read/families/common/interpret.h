// Finds a checkpoint's family, and with its help tells what the tensors mean.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/json_node.h"
#include "read/formats/checkpoint.h"
#include "read/model/model.h"

namespace weigh {

Model interpret(Checkpoint checkpoint);

// The model that a config describes, with no files behind it. Throws if its family has no formula.
Model model_from_formula(const JsonNode& config);
// The same for the config of stored weights, in the form that they are stored in.
Model implied_model(const Config& config);

// Sets a key of the language model's config to a value, which is written as JSON.
void edit_config(Model& model, std::string_view key, std::string_view value);

// Gives the stored tensors other names or copies, and works out their meaning again. An empty list drops one.
void rename_tensors(Model& model,
                    const std::function<std::vector<std::string>(const std::string&)>& names_of);

// These two fill in the family's defaults and traits.
Config read_config(const JsonNode& root);
Architecture architecture_from_gguf(const Metadata& metadata);

}  // namespace weigh
