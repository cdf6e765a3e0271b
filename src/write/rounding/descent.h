// Goes over rounded rows once more, a group of columns at a time. With all else held, each group's scale,
// offset and codes are chosen anew, and kept where that lowers the row's cost.
//
// Feedback moves the values away from those that the scales were searched for, which gives up most of what
// that search had gained. This wins it back.
#pragma once

#include <span>

#include "base/codecs/lattice.h"
#include "base/codecs/leeway.h"
#include "write/rounding/hessian.h"

namespace weigh {

// The lattice has codes for whole rows of `values`. Does nothing for groups of more than 128 columns, or a
// width that does not divide by 32.
void descend(std::span<const float> values, const Factor& factor, const Leeway& leeway, int passes,
             Lattice& lattice);

}  // namespace weigh
