// A file on the Hub whose header bytes come from the cache, and go to it.
#pragma once

#include <memory>
#include <string>

#include "base/io/byte_source.h"
#include "read/hub/header_cache.h"

namespace weigh {

struct CacheSlot {
  std::shared_ptr<const HeaderCache> cache;
  std::string commit;
  std::string path;  // within the repository
};

// `known` is what the cache holds. What else read_header gets from `remote` is stored by finish_header, or
// when the file is dropped for any reason but an error, so that bytes which made no sense are not kept.
SourcePtr cached_file(SourcePtr remote, CacheSlot slot, CachedHeader known);

// Drops what such a file has taken from the cache or given to it, and stores no more. Any other is left
// alone.
void forget_cached_bytes(const ByteSource& file);

// Stands for a remote file while `offline_variable` forbids requests: every read throws.
SourcePtr offline_file(std::string name, std::uint64_t size, std::string offline_variable);

[[noreturn]] void fail_offline(const std::string& name, const std::string& offline_variable);

}  // namespace weigh
