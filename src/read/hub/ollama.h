// Models in Ollama's store on this machine, where manifests/HOST/NAMESPACE/MODEL/TAG names blobs/sha256-HEX,
// and in its registry.
#pragma once

#include <optional>
#include <string_view>

#include "read/hub/locate.h"

namespace weigh {

// `name` is [host/][namespace/]model[:tag], in any letter case. The model's layers appear as model.gguf,
// mmproj.gguf and so on.
std::optional<Location> find_ollama_model(std::string_view name);

// From the store, or else the registry. Throws if it is in neither.
Location require_ollama_model(std::string_view name, const NetworkHooks& hooks = {});

}  // namespace weigh
