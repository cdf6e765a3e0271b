// The small files that a folder takes from its source as they are.
#pragma once

#include <string>

#include "base/core/json_node.h"
#include "base/io/file_set.h"
#include "plan/recipe/output.h"

namespace weigh {

// The tokenizer's, the licence, and any code that `config` or those files name. `folder` is empty or ends in
// '/'.
SmallFiles carried_files(FileSet& files, const std::string& folder, const JsonNode& config);

bool has_vocabulary(const SmallFiles& files);

}  // namespace weigh
