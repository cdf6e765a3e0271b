// One machine's share of an output that is split into files.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/core/sizes.h"

namespace weigh {

struct Part {
  std::uint64_t number = 1;  // from 1 to `count`
  std::uint64_t count = 1;

  // A run of neighbours, so that each machine reads one stretch of the source. The first part has the first
  // file; with more parts than files, some have none.
  template <typename File>
  std::span<const File> of(std::span<const File> files) const {
    const std::uint64_t first = ceil_div((number - 1) * files.size(), count);
    return files.subspan(first, ceil_div(number * files.size(), count) - first);
  }
};

// Reads "K/N". Throws a usage Error.
Part parse_part(std::string_view text);

}  // namespace weigh
