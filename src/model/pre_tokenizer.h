// Recognises how a byte-level BPE tokenizer splits text, by its structure and not its vocabulary.
#pragma once

#include <string>

#include "core/json_node.h"

namespace weigh {

// llama.cpp's name for the splitting that tokenizer.json's `settings` describe. Throws if it has none:
// a wrong name would load, and split text differently.
std::string recognise_pre_tokenizer(const JsonNode& settings);

}  // namespace weigh
