// Models in Ollama's store on this machine: manifests/HOST/NAMESPACE/MODEL/TAG names blobs/sha256-HEX.
#pragma once

#include <optional>
#include <string_view>

#include "hub/locate.h"

namespace weigh {

// `name` is [host/][namespace/]model[:tag], in any letter case. The model's layers appear as model.gguf,
// mmproj.gguf and so on.
std::optional<Location> find_ollama_model(std::string_view name);

// The same, but throws if the model is not there.
Location require_ollama_model(std::string_view name);

}  // namespace weigh
