// Error feedback for the codebook types. Their values are chosen together, so a whole panel of neighbouring
// columns is aimed and rounded at a time.
#pragma once

#include <span>

#include "base/core/dtype.h"
#include "write/rounding/hessian.h"

namespace weigh {

// Encodes whole rows. False if a value is NaN, infinite or too large.
[[nodiscard]] bool encode_with_feedback(DType type, std::span<const float> values, const Factor& factor,
                                        int descents, std::span<std::byte> out);

}  // namespace weigh
