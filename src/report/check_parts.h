// The checks that read more than headers. For check.cpp only.
#pragma once

#include <vector>

#include "report/check.h"

namespace weigh {

// "tokenizer", "chat_template" and "end_of_turn".
std::vector<Check> check_tokenizer(const Source& source);

Finding check_hashes(const Source& source, const CheckRequest& request);
Finding check_values(const Model& model, const OnProgress& on_progress);

}  // namespace weigh
