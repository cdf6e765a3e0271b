// The tensors of a folder of safetensors, before any encoding is chosen.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/core/dtype.h"
#include "plan/recipe/layout.h"
#include "plan/recipe/runtime.h"
#include "read/model/model.h"

namespace weigh {

// False for the integers and booleans that only masks and tables are made of.
bool can_hold_weights(DType type);

// True for the weight of a layer that multiplies, or a stack of them: all that a loader can unpack.
bool is_weight_matrix(const OutputTensor& tensor, const Role& role);

// For MLX, mlx-lm's form. Otherwise transformers', with one weight for each expert if it is to be packed.
Layout folder_layout(const Model& model, Runtime runtime, bool is_packed = true);

}  // namespace weigh
