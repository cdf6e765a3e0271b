// Runs every check on one model, or on each GGUF of a folder or repository.
#pragma once

#include <string>
#include <vector>

#include "read/hub/locate.h"
#include "read/source/source.h"
#include "run/compare/findings.h"

namespace weigh {

CheckReport check_model(const Source& source, const CheckRequest& request);

// The first file of the default weights and of every GGUF beside them. Empty if one file or set was named.
std::vector<std::string> weight_files_to_check(const Location& location);

// A file that cannot be read fails its first check, unless the network is at fault.
CheckReport check_each(const Location& location, const std::vector<std::string>& files,
                       const CheckRequest& request);

}  // namespace weigh
