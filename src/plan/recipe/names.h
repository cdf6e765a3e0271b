// The names of the files that weigh writes.
#pragma once

#include <string>

#include "read/source/source.h"

namespace weigh {

// Without the type that a source's name may end in: "Qwen3-8B" for "Qwen3-8B-BF16.gguf".
std::string base_name(const Source& source);

// "models/Tiny-Q8_0.gguf" has "models/Tiny-Q8_0.Modelfile", and is "tiny-q8_0" in Ollama.
std::string modelfile_path(const std::string& gguf_path);
std::string ollama_name(const std::string& path);

}  // namespace weigh
