// Keeps the cache within its limit, by removing the entries that were used longest ago.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "base/cache/kinds.h"
#include "base/io/descriptor.h"

namespace weigh {

struct DiskUse {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  std::int64_t last_used = 0;  // in seconds
};
DiskUse disk_use(const CacheKind& kind);

// On the cache's disk: what is free, and that together with what the cache holds. WEIGH_CACHE_ROOM
// lowers the second, for a disk with a quota.
std::uint64_t free_cache_bytes();
std::uint64_t cache_room();
// WEIGH_CACHE_LIMIT, or else half of the room.
std::uint64_t cache_limit();

// Puts an entry last in the line for removal.
void mark_used(const std::filesystem::path& entry);

// Calls `work` unless a job holds a CacheUse, and lets none start meanwhile. False if one does.
bool while_cache_is_idle(const std::function<void()>& work);

// A job holds one for as long as it uses entries. Nothing is removed while any job does, so a job may need
// more than the limit, and one that fails keeps its work.
class CacheUse {
 public:
  CacheUse();
  // Trims the cache if this job has added to it, unless another is still using it.
  void finish();

 private:
  Descriptor folder_;
  std::uint64_t bytes_at_start_;
};

}  // namespace weigh
