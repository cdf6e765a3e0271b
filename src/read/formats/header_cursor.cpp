#include "read/formats/header_cursor.h"

#include <algorithm>

#include "base/core/error.h"
#include "base/core/units.h"
#include "read/formats/checkpoint.h"

namespace weigh {

void HeaderCursor::require(std::uint64_t count, std::uint64_t item_bytes) const {
  if (count > (source_.size() - position_) / item_bytes) {
    fail(
        "{} is truncated or damaged: at byte {} its header runs past the file's end ({} bytes). Download it "
        "again.",
        source_.name(), format_exact(position_), format_exact(source_.size()));
  }
  if (count > (kMaxHeaderBytes - position_) / item_bytes) {
    fail("{} has a header over the limit of {}. Check that the file is intact.", source_.name(),
         format_binary_bytes(kMaxHeaderBytes));
  }
}

void HeaderCursor::fetch(std::uint64_t length) {
  require(length, 1);
  const std::uint64_t held = buffer_.size();
  const std::uint64_t step = held == 0             ? 16 * kKiB
                             : source_.is_remote() ? std::max(remote_step_, held)
                                                   : 128 * kKiB;
  // Pages cost nothing until they are touched, and a vocabulary then grows without being copied.
  if (held > 0) buffer_.reserve(std::min(source_.size(), 32 * kMiB));
  const std::uint64_t wanted = std::max(position_ + length, held + step);
  buffer_.resize(std::min({wanted, source_.size(), kMaxHeaderBytes}));
  source_.read_header(held, std::as_writable_bytes(std::span(buffer_).subspan(held)));
}

}  // namespace weigh
