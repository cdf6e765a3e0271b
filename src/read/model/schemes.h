// Tells each packed weight's scheme and true shape. The shapes of its companions decide wherever they can:
// configs leave layers out, and misstate others.
#pragma once

#include "read/model/model.h"

namespace weigh {

// For every weight that has companions, sets its scheme, bits, shape and unquantized name.
void unpack_shapes(Model& model);

}  // namespace weigh
