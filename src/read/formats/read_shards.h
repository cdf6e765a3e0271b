// Reads the headers of several files as one checkpoint.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/io/file_set.h"
#include "read/formats/checkpoint.h"
#include "read/formats/shard_index.h"

namespace weigh {

// For a file whose header is of unknown length.
FileRequest header_request(std::string path);
// Sized from the names that the index gives each shard. Throws for a shard outside the index's `folder`.
std::vector<FileRequest> shard_requests(const FileSet& files, const ShardIndex& index,
                                        const std::string& folder);

// Every part of the split GGUF that `path` is named as a part of; otherwise `path` alone.
std::vector<std::string> gguf_parts(const std::string& path);

// `sources` answer `requests`. Throws if one is null, or if they are not the parts of one whole.
Checkpoint read_shards(FileSet& files, std::span<const FileRequest> requests,
                       std::span<const SourcePtr> sources, std::uint64_t expected_tensors = 0);

}  // namespace weigh
