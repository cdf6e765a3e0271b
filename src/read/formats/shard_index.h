// Reads the index of a sharded checkpoint: {"metadata": {...}, "weight_map": {tensor: shard}}.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/io/byte_source.h"
#include "read/formats/checkpoint.h"

namespace weigh {

struct IndexedShard {
  std::string path;  // relative to the index's folder
  std::uint64_t tensor_count = 0;
  std::string names;  // of its tensors, each followed by a zero byte
};

struct ShardIndex {
  std::string name;                  // for messages
  std::vector<IndexedShard> shards;  // sorted by path
  std::uint64_t tensor_count = 0;
  std::optional<std::uint64_t> total_size;
  std::optional<std::uint64_t> total_parameters;
};

ShardIndex read_shard_index(const ByteSource& source);

// One message for each way in which the index is wrong. `checkpoint` holds its shards, in the same order.
std::vector<std::string> find_index_faults(const ShardIndex& index, const Checkpoint& checkpoint);

}  // namespace weigh
