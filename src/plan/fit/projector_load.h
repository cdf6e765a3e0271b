// The memory that a projector takes in llama.cpp.
#pragma once

#include "plan/fit/workload.h"
#include "read/model/model.h"
#include "read/source/source.h"

namespace weigh {

// Of the one that `weigh quantize` would write.
ProjectorLoad planned_projector(const Model& model);
// The same, under its processor's settings.
ProjectorLoad planned_projector(const Source& source);

// Of the lightest with 16 bits or more that lies beside a GGUF, or else the lightest.
ProjectorLoad stored_projector(const Source& source);

}  // namespace weigh
