// What a conversion may use of the machine.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "core/sizes.h"

namespace weigh {

inline constexpr std::uint64_t kDefaultMemoryBytes = 192 * kMiB;
inline constexpr std::uint64_t kLeastMemoryBytes = 16 * kMiB;

// Of this run: what an earlier one finished is left out.
struct Progress {
  std::uint64_t done_values = 0;
  std::uint64_t total_values = 0;
  std::uint64_t read_bytes = 0;

  double share() const { return static_cast<double>(done_values) / static_cast<double>(total_values); }
};

struct RunOptions {
  int threads = 0;                                   // zero takes every core
  std::uint64_t memory_bytes = kDefaultMemoryBytes;  // for tensor data on its way
  // Gets the events of Stage::kConverting that the request's Monitor gets too.
  std::function<void(const Progress&)> on_progress;
  // Setting it, from a signal handler too, ends the run with a kCancelled Error.
  const std::atomic<bool>* cancel = nullptr;
};

}  // namespace weigh
