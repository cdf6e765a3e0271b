// weigh cache: shows and clears what weigh keeps between runs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/cache/kinds.h"

namespace weigh {

struct CacheRequest {
  // "all", or names of kinds.
  std::vector<std::string> cleared;
};

struct CacheUsage {
  CacheKind kind;
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;  // before any clearing
  bool is_cleared = false;
};

struct CacheReport {
  std::string folder;
  std::vector<CacheUsage> kinds;
  std::vector<std::string> warnings;
  std::uint64_t limit_bytes = 0;
};

CacheReport manage_cache(const CacheRequest& request);
std::string to_json(const CacheReport& report);

}  // namespace weigh
