// Finds the norm whose output each matrix multiplies.
#pragma once

#include "plan/recipe/layout.h"

namespace weigh {

// Sets OutputTensor::input_norm. The tensors must be in their final order.
void link_input_norms(Layout& layout);

}  // namespace weigh
