// Reads what torch.save writes, executing nothing.
//
// The zip form holds NAME/data.pkl and one member NAME/data/KEY for each storage. The legacy form is five
// pickles (a magic number, a version, the machine, the object, the storages' keys), then for each key a
// u64 count and the values.
#pragma once

#include "read/formats/checkpoint.h"

namespace weigh {

// Warns of every global that the pickle would call beyond rebuilding tensors.
Checkpoint read_pytorch(WeightFile file);

}  // namespace weigh
