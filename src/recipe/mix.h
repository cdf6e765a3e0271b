// llama-quantize's named mixes: which tensors get more bits than the base type.
#pragma once

#include <vector>

#include "recipe/layout.h"
#include "recipe/targets.h"

namespace weigh {

// One type for each of the layout's tensors.
std::vector<DType> mix_types(const Layout& layout, const Architecture& architecture, const Target& target);

}  // namespace weigh
