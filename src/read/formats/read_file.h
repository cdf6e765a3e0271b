// Reads the header of one weight file, whatever its format.
#pragma once

#include "base/io/file_set.h"
#include "read/formats/checkpoint.h"

namespace weigh {

// The format comes from the content. `file` is the first of the result's files; an ONNX model's external
// data, found in `files`, follows it. Throws, saying what the file is, when weigh cannot read it.
Checkpoint read_weight_file(FileSet& files, WeightFile file);

}  // namespace weigh
