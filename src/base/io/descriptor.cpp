#include "base/io/descriptor.h"

#include <algorithm>
#include <cerrno>

#include "base/core/sizes.h"

namespace weigh {
namespace {

// `call` is pread or pwrite. macOS refuses 2 GiB at once.
template <typename Call, typename Byte>
int repeat(Call call, int descriptor, std::uint64_t offset, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = call(descriptor, bytes.data(), std::min<std::uint64_t>(bytes.size(), kGiB),
                               static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return count < 0 ? errno : ENODATA;
    offset += count;
    bytes = bytes.subspan(count);
  }
  return 0;
}

}  // namespace

int read_fully(int descriptor, std::uint64_t offset, std::span<std::byte> out) {
  return repeat(::pread, descriptor, offset, out);
}

int write_fully(int descriptor, std::uint64_t offset, std::span<const std::byte> bytes) {
  return repeat(::pwrite, descriptor, offset, bytes);
}

}  // namespace weigh
