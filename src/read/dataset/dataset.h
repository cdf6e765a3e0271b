// Reads an even sample of a text, of a data set, or of a folder of them.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "base/core/sizes.h"
#include "read/dataset/sample.h"

namespace weigh {

// A file that cannot be read by jumps (gzip, CSV, one JSON array or a pipe) is sampled from this much of its
// start.
inline constexpr std::uint64_t kMaxStreamedBytes = 2 * kGiB;

struct DatasetRequest {
  std::string path;
  std::string field;  // empty to find one
  std::uint64_t sample_bytes = 0;
  std::uint64_t passage_bytes = 0;  // a longer text is sampled in pieces of this size
  const std::atomic<bool>* cancel = nullptr;
};

struct Dataset {
  std::vector<Passage> passages;
  std::string field;  // those that were taken; empty for plain text
  double share = 1;   // of the whole, roughly
  std::vector<std::string> warnings;
};

Dataset read_dataset(const DatasetRequest& request);

}  // namespace weigh
