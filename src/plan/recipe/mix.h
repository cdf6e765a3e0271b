// llama-quantize's named mixes: which tensors get more or fewer bits than the base type.
#pragma once

#include <vector>

#include "base/core/dtype.h"
#include "base/core/sizes.h"
#include "plan/recipe/layout.h"
#include "plan/recipe/targets.h"

namespace weigh {

// For a matrix that calibration never reaches, where the others count on it.
inline constexpr DType kUnmeasuredType = DType::kQ4_K;

// One type for each of the layout's tensors, whether or not its rows divide into that type's blocks.
std::vector<DType> mix_types(const Layout& layout, const Target& target, bool has_importance);

// Rows too narrow for blocks of 256 take a type with blocks of 32 and at least as many bits, or else F16.
DType fitted_to_rows(DType type, const Shape& shape);

}  // namespace weigh
