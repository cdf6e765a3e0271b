// The part of a diff that is not tensors.
#pragma once

#include "read/source/source.h"
#include "run/compare/differences.h"

namespace weigh {

// Fills in the report's metadata, tokenizer and chat templates.
void diff_settings(const Source& a, const Source& b, DiffReport& report);

}  // namespace weigh
