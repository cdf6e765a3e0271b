// Puts conversations into the text that a model was trained to see.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "read/dataset/sample.h"
#include "run/runner/engine.h"

namespace weigh {

// By the Jinja template of the model that the engine has loaded, as llama-server renders it. Where that
// fails, llama.cpp's library may know the format. Otherwise the text is plain, with a warning.
std::vector<std::string> chat_texts(Engine& engine, std::span<const std::vector<ChatMessage>> conversations,
                                    std::vector<std::string>& warnings);

}  // namespace weigh
