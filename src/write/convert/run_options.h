// What a conversion may use of the machine.
#pragma once

#include <cstdint>

#include "base/core/sizes.h"

namespace weigh {

inline constexpr std::uint64_t kDefaultMemoryBytes = 192 * kMiB;
inline constexpr std::uint64_t kLeastMemoryBytes = 16 * kMiB;

struct RunOptions {
  int threads = 0;                                   // zero takes every core
  std::uint64_t memory_bytes = kDefaultMemoryBytes;  // for tensor data on its way
};

}  // namespace weigh
