// Matches the tensors of two models, whatever their formats, and measures how their values differ.
#pragma once

#include "read/source/source.h"
#include "run/compare/differences.h"

namespace weigh {

// Fills in the report's tensors. It reads their values if the report's request asks for that.
void diff_tensors(const Source& a, const Source& b, const Monitor& monitor, DiffReport& report);

}  // namespace weigh
