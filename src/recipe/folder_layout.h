// The tensors of a folder of safetensors, before any encoding is chosen.
#pragma once

#include <cstdint>
#include <string_view>

#include "model/model.h"
#include "recipe/layout.h"

namespace weigh {

enum class Runtime : std::uint8_t { kLlamaCpp, kVllm, kMlx };
std::string_view runtime_name(Runtime runtime);
// In any letter case. Throws a usage Error that lists the runtimes.
Runtime parse_runtime(std::string_view name);

// For vLLM, transformers' form with one weight for each expert. For MLX, mlx-lm's.
Layout folder_layout(const Model& model, Runtime runtime);

}  // namespace weigh
