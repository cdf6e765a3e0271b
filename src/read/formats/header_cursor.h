// Reads a header of unknown length from front to back, in few requests.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/io/byte_source.h"
#include "read/formats/little_endian.h"

namespace weigh {

// Every read is checked against the file's end and kMaxHeaderBytes before anything is allocated.
class HeaderCursor {
 public:
  // `source` must outlive the cursor. Past its first bytes, a remote one is read in steps of at least
  // `remote_step`.
  HeaderCursor(const ByteSource& source, std::uint64_t remote_step)
      : source_(source), remote_step_(remote_step) {}

  // The view is valid until the next call.
  std::string_view take(std::uint64_t length) {
    if (length > buffer_.size() - position_) fetch(length);
    position_ += length;
    return {buffer_.data() + position_ - length, length};
  }

  template <typename Number>
  Number take_number() {
    return load_number<Number>(take(sizeof(Number)));
  }

  // Throws unless `count` items of at least `item_bytes` each can follow.
  void require(std::uint64_t count, std::uint64_t item_bytes) const;

  std::uint64_t position() const { return position_; }
  std::string_view since(std::uint64_t start) const {
    return std::string_view(buffer_).substr(start, position_ - start);
  }
  const std::string& file_name() const { return source_.name(); }

 private:
  void fetch(std::uint64_t length);

  const ByteSource& source_;
  std::uint64_t remote_step_;
  std::string buffer_;
  std::uint64_t position_ = 0;
};

}  // namespace weigh
