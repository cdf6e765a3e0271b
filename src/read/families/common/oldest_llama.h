// What llama.cpp b9222, the oldest release that weigh's files are held to, cannot do.
#pragma once

#include <string>

#include "read/formats/metadata.h"

namespace weigh {

// A sentence on why the GGUF with these keys needs a later release. Empty if it does not.
std::string later_llama_note(const Metadata& keys);

}  // namespace weigh
