// Puts conversations into the text that a model was trained to see.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "read/dataset/sample.h"
#include "run/runner/engine.h"

namespace weigh {

// By the Jinja template of the model that the engine has loaded, as llama-server renders it. Where that
// fails, it warns, and takes the like format of llama.cpp's library, or else plain text. Throws if the
// template runs too long.
std::vector<std::string> chat_texts(Engine& engine, std::span<const std::vector<ChatMessage>> conversations,
                                    std::vector<std::string>& warnings);

// Throws if the model's template runs too long on one of these questions. A server that also loads the
// model and answers them cannot be held to a time.
void require_timely_template(const Runnable& model, std::span<const std::vector<ChatMessage>> questions,
                             const Monitor& monitor);

}  // namespace weigh
