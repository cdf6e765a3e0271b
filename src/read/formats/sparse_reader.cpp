#include "read/formats/sparse_reader.h"

#include <algorithm>

#include "read/formats/checkpoint.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

constexpr std::size_t kKeptStretches = 4;
// Passes over the biases and norms that lie between two matrices.
constexpr std::uint64_t kFirstStretchBytes = 32 * kKiB;
constexpr std::uint64_t kLongestStretchBytes = 4 * kMiB;

}  // namespace

std::string_view SparseReader::view(ByteRange range) {
  require_inside(source_, range);
  std::uint64_t length = kFirstStretchBytes;
  for (auto stretch = stretches_.begin(); stretch != stretches_.end(); ++stretch) {
    const std::uint64_t end = stretch->offset + stretch->bytes.size();
    if (range.offset < stretch->offset || range.offset > end + kKiB) continue;
    if (range.offset + range.length <= end) {
      stretches_.splice(stretches_.begin(), stretches_, stretch);
      return std::string_view(stretch->bytes).substr(range.offset - stretch->offset, range.length);
    }
    length = std::clamp<std::uint64_t>(2 * stretch->bytes.size(), kFirstStretchBytes, kLongestStretchBytes);
  }
  require_within_limit(source_, range.length, kMaxHeaderBytes);
  std::string bytes(std::min(std::max(length, range.length), source_.size() - range.offset), '\0');
  source_.read_header(range.offset, std::as_writable_bytes(std::span(bytes)));
  if (stretches_.size() == kKeptStretches) stretches_.pop_back();
  stretches_.push_front({range.offset, std::move(bytes)});
  return std::string_view(stretches_.front().bytes).substr(0, range.length);
}

}  // namespace weigh
