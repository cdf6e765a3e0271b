// Reads the index of a sharded checkpoint: {"metadata": {...}, "weight_map": {tensor: shard}}.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/byte_source.h"

namespace weigh {

struct IndexedShard {
  std::string path;  // relative to the index's folder
  std::uint64_t tensor_count = 0;
  std::uint64_t name_bytes = 0;  // of its tensors' names, which with their count predicts the header's size
};

// Sorted by path.
std::vector<IndexedShard> read_shard_index(const ByteSource& source);

}  // namespace weigh
