// Fetches ahead, encodes on every core, and writes each part at its known offset, in bounded memory.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "convert/job.h"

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
  // Called from any thread, one call at a time.
  std::function<void(const Progress&)> on_progress;
  // Setting it, from a signal handler too, ends the run with a kCancelled Error.
  const std::atomic<bool>* cancel = nullptr;
};

// `destinations` has a list for each of the layout's tensors. A file's progress counts the layout's values,
// in order, that it needs no more; it is honoured, and saved along the way and on failure. The bytes do not
// depend on the options. Returns the number of values passed over: those that earlier runs had finished, and
// those of tensors with no destination.
std::uint64_t run_pipeline(const Model& model, const Layout& layout, const Importance& importance,
                           const std::vector<std::vector<Destination>>& destinations,
                           const RunOptions& options);

}  // namespace weigh
