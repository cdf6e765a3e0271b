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
// sentence-transformers does, unless it comes near. A reference, which only weigh runs, keeps the
// original's weights.
void add_pooling(const Source& source, Layout& layout, Metadata& metadata, std::span<const std::string> sets,
                 bool is_reference);

// Throws for what add_pooling has only approximated, unless the source's user allows it.
void heed_approximations(const Source& source, const Metadata& metadata, Layout& layout);

}  // namespace weigh
