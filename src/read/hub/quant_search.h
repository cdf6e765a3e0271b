// Asks the Hub which repositories hold quants of a model.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/file_set.h"
#include "base/io/network_hooks.h"

namespace weigh {

struct QuantRepository {
  std::string name;  // "owner/name"
  std::uint64_t downloads = 0;
  std::vector<FileEntry> files;  // sorted by path
};

// The most downloaded few that have one of `tags`, the most first. The answer is kept for a day. Offline, or
// after any failure, there are none.
std::vector<QuantRepository> find_quant_repositories(const std::string& base,
                                                     const std::vector<std::string_view>& tags,
                                                     const NetworkHooks& hooks);

}  // namespace weigh
