// Finds a model's weight files and reads their headers. No tensor data is read.
#pragma once

#include <string_view>

#include "formats/checkpoint.h"
#include "io/file_set.h"

namespace weigh {

// `file` is the one file or index that the user named, or empty to choose from the set.
Checkpoint read_checkpoint(FileSet& files, std::string_view file);

}  // namespace weigh
