// What a model is for, and how llama.cpp then turns its last states into one vector or score.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plan/recipe/layout.h"
#include "plan/recipe/runtime.h"
#include "read/formats/metadata.h"
#include "read/source/source.h"

namespace weigh {

// From the headers and the small files alone.
ModelUse use_of(const Source& source);

// What llama-server needs for it, after a space. Empty for generation.
std::string_view server_flag(ModelUse use);

// For a source that is no GGUF: adds the keys to both, and any head to the layout. `metadata` has the
// tokenizer, and `sets` are the user's "KEY=VALUE". Throws if llama.cpp would give other results than
// sentence-transformers does, unless it comes near and the user allows that. A reference, which only weigh
// runs, needs no allowance and keeps the original's weights.
void add_pooling(const Source& source, Layout& layout, Metadata& metadata, std::span<const std::string> sets,
                 bool is_reference);

}  // namespace weigh
