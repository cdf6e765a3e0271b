// Gives a GGUF other keys, and copies its tensors as they are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "read/formats/metadata.h"

namespace weigh {

struct Checkpoint;

struct RewrittenFile {
  std::string path;
  std::uint64_t bytes = 0;
};

// An empty `output` replaces the first file, which alone has the keys. Otherwise all parts of a split set are
// written, under the stem of `output`. Each file appears only when whole. A file that is replaced keeps its
// owner, mode and extended attributes, and stays as it is if something else changes it meanwhile.
std::vector<RewrittenFile> rewrite_header(const Checkpoint& gguf, const Metadata& metadata,
                                          const std::string& output, bool overwrite, const Monitor& monitor);

}  // namespace weigh
