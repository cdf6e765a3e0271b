// The checks of `weigh check`.
#pragma once

#include <vector>

#include "compare/findings.h"

namespace weigh {

Finding check_structure(const Checkpoint& checkpoint);
Finding check_index(const Checkpoint& checkpoint);
Finding check_config(const Model& model);

// "tokenizer", "chat_template" and "end_of_turn".
std::vector<Check> check_tokenizer(const Source& source);

// These two read the weights.
Finding check_hashes(const Source& source, const CheckRequest& request);
Finding check_values(const Model& model, const Monitor& monitor);

}  // namespace weigh
