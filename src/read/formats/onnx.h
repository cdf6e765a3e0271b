// Reads the initializers of an ONNX model, passing over their data.
//
// The file is one protobuf ModelProto. Its graph holds nodes and initializers (TensorProto); a node's
// attributes may hold further graphs. A tensor's bytes lie inside its message or in a file beside the model.
#pragma once

#include "base/io/file_set.h"
#include "read/formats/checkpoint.h"

namespace weigh {

inline constexpr int kMaxOnnxGraphDepth = 64;

// The files of external data are opened in `files`, and follow `file` in the result.
Checkpoint read_onnx(FileSet& files, WeightFile file);

}  // namespace weigh
