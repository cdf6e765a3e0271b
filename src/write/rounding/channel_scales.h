// Activation-aware scaling (Lin and others, "AWQ", 2023). A matrix's columns with large inputs are scaled up,
// so that they are rounded more finely, and the layer that makes those inputs is scaled down to match.
#pragma once

#include <span>

#include "base/core/monitor.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "read/model/model.h"
#include "write/rounding/importance.h"

namespace weigh {

// Changes the views of `layout`, a copy of the one that `importance` was made for. Returns how many packed
// matrices have no such layer before them, and so keep their scale.
std::size_t fold_channel_scales(const Model& model, Layout& layout, const Importance& importance,
                                std::span<const Encoding> encodings, const Monitor& monitor);

}  // namespace weigh
