// The tensors of a folder of safetensors, before any encoding is chosen.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/dtype.h"
#include "model/model.h"
#include "recipe/layout.h"

namespace weigh {

enum class Runtime : std::uint8_t { kLlamaCpp, kVllm, kMlx };
std::string_view runtime_name(Runtime runtime);
// In any letter case. Throws a usage Error that lists the runtimes.
Runtime parse_runtime(std::string_view name);

// False for the integers and booleans that only masks and tables are made of.
bool can_hold_weights(DType type);

// For MLX, mlx-lm's form. Otherwise transformers', with one weight for each expert if it is to be packed.
Layout folder_layout(const Model& model, Runtime runtime, bool is_packed = true);

}  // namespace weigh
