// What Ollama 0.24 loads. It has an engine of its own and an old llama.cpp. From 0.30, Ollama has a llama.cpp
// that loads all that weigh writes.
#pragma once

#include <string>

#include "read/model/model.h"

namespace weigh {

// What keeps 0.24 from running a GGUF of this model, as in "its experts' latent space". Empty if nothing.
// `keys` are those of the GGUF, and may be empty for one that writes text and has no draft head.
std::string old_ollama_obstacle(const Model& model, const Metadata& keys);

bool old_ollama_loads_projector(const Model& model);
// Whether a newer one can draft with the head in a GGUF that has these keys.
bool ollama_drafts(const Metadata& keys);

}  // namespace weigh
