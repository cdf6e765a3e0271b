// Keeps remote weights on disk for a job that reads them more than once, or for the user.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "read/source/source.h"

namespace weigh {

// Fetches the remote weight files into the cache, unless they are there, and makes `source` read them from
// it. The source keeps its names and its identity. If the disk cannot hold them and `other_bytes` too, it
// stays as it is, with a warning.
void keep_for_rereading(Source& source, std::uint64_t other_bytes, const Monitor& monitor,
                        std::vector<std::string>& warnings);

// The same into the Hugging Face cache, with the small files, where other programs find them too.
void keep_in_hub_cache(Source& source, const Monitor& monitor, std::vector<std::string>& warnings);

}  // namespace weigh
