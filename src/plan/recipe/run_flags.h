// The flags that llama.cpp needs for settings that a GGUF holds, and that it does not read from there.
#pragma once

#include <string>

#include "read/formats/metadata.h"
#include "read/model/model.h"

namespace weigh {

// YaRN's bounds, unless they are the usual ones. Each flag follows a space.
std::string rope_flags(const Model& model);

// Those and the projector's, for a command that sets no batch size itself. There may be no `projector_keys`.
std::string run_flags(const Model& model, const Metadata& projector_keys);

// For a program that takes none of them.
std::string flags_notice(std::string_view program, std::string_view flags);

}  // namespace weigh
