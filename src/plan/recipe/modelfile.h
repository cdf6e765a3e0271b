// What Ollama needs beside a GGUF to chat with it.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "read/chat/ollama_template.h"
#include "read/formats/metadata.h"

namespace weigh {

struct OllamaSettings {
  OllamaTemplate chat;
  std::vector<std::pair<std::string, double>> sampling;  // by Ollama's names
};

// From a GGUF's keys. Warns of whatever will differ from the model's own template.
OllamaSettings ollama_settings(const Metadata& metadata, std::vector<std::string>& warnings);

// For a Modelfile in the folder of the GGUF and its projector, which may be empty.
std::string modelfile_text(const OllamaSettings& settings, const std::string& model,
                           const std::string& projector, std::uint64_t context_tokens);

}  // namespace weigh
