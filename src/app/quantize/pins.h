// Parts run apart, and at different times. They belong together only if each reads the same inputs.
#pragma once

#include "app/quantize/request.h"
#include "read/source/source.h"

namespace weigh {

// Throws a usage Error if the request is for one of several parts, and an input may change between them.
void require_pinned_inputs(const QuantizeRequest& request, const Source& source);

}  // namespace weigh
