// Reads descriptions that lie scattered between a file's tensors, in few requests.
#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>

#include "base/io/byte_source.h"

namespace weigh {

// Keeps the last few stretches read. A stretch is short after a jump, and doubles while reading runs on.
class SparseReader {
 public:
  // `source` must outlive the reader.
  explicit SparseReader(const ByteSource& source) : source_(source) {}

  // Valid until the next call. Throws past the file's end or kMaxHeaderBytes.
  std::string_view view(ByteRange range);

  const ByteSource& source() const { return source_; }

 private:
  struct Stretch {
    std::uint64_t offset = 0;
    std::string bytes;
  };

  const ByteSource& source_;
  std::list<Stretch> stretches_;  // the latest first
};

}  // namespace weigh
