// What a model is for, and how llama.cpp then turns its last states into one vector or score.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/recipe/layout.h"
#include "plan/recipe/runtime.h"
#include "read/formats/metadata.h"
#include "read/source/source.h"

namespace weigh {

// From the headers and the listing alone.
ModelUse use_of(const Source& source);

// What llama-server needs for it, after a space. Empty for generation.
std::string_view server_flag(ModelUse use);

// For a source that is no GGUF: adds the keys to both, and a reranker's head to the layout. `metadata` has
// the tokenizer. Throws if llama.cpp would give other vectors than sentence-transformers does.
void add_pooling(const Source& source, Layout& layout, Metadata& metadata);

}  // namespace weigh
