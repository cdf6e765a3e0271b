// The names of the files that weigh writes.
#pragma once

#include <string>

#include "source/source.h"

namespace weigh {

// Without the type that a source's name may end in: "Qwen3-8B" for "Qwen3-8B-BF16.gguf".
std::string base_name(const Source& source);

}  // namespace weigh
