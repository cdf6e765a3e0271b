// Finds a model's weight files and reads their headers. No tensor data is read.
#pragma once

#include <string_view>

#include "base/io/file_set.h"
#include "read/formats/checkpoint.h"

namespace weigh {

// `file` is the one file or index that the user named. If it is empty, the weight set called `set_name` is
// read, or the default one. A config with no weights gives Format::kFormula and no tensors.
// A total that the files declare is kept in the metadata as the number "total_parameters".
Checkpoint read_checkpoint(FileSet& files, std::string_view file, std::string_view set_name = {});

}  // namespace weigh
