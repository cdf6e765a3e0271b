// Merges an adapter into a model, as a description: the sums are done when rows are read.
#pragma once

#include "base/core/monitor.h"
#include "read/adapter/adapter.h"
#include "read/model/model.h"

namespace weigh {

// The adapter's files and tensors join the model's. Throws unless each of its tensors has a place there. If
// it changes either of a tied pair, the head becomes a copy of its own, which the caller must compare again.
void merge_adapter(Model& model, const Adapter& adapter, const Monitor& monitor);

}  // namespace weigh
