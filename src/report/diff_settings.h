// The part of a diff that is not tensors. For diff.cpp only.
#pragma once

#include "report/diff.h"

namespace weigh {

// Fills in the report's metadata, tokenizer and chat templates.
void diff_settings(const Source& a, const Source& b, DiffReport& report);

}  // namespace weigh
