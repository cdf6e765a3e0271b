#include "base/cache/checksum.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <new>
#include <vector>

#include "base/core/error.h"
#include "base/core/sizes.h"
#include "base/core/units.h"
#include "base/io/stream.h"

namespace weigh {

Checksum::Checksum()
    : state_(XXH3_createState(), [](void* state) { XXH3_freeState(static_cast<XXH3_state_t*>(state)); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(static_cast<XXH3_state_t*>(state_.get()));
}

void Checksum::add(std::span<const std::byte> bytes) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state_.get()), bytes.data(), bytes.size());
}

void Checksum::add(const ByteSource& file, const std::atomic<bool>* cancel) {
  const auto visit = [&](std::uint64_t /*offset*/, std::span<const std::byte> bytes) {
    throw_if_cancelled(cancel);
    add(bytes);
  };
  if (file.is_remote()) return stream_file(file, 0, visit);
  // Small enough to stay in a core's own cache between reading and hashing.
  std::vector<std::byte> bytes;
  for (std::uint64_t offset = 0; offset < file.size(); offset += bytes.size()) {
    bytes.resize(std::min(file.size() - offset, 256 * kKiB));
    file.read(offset, bytes);
    visit(offset, bytes);
  }
}

std::uint64_t Checksum::value() const { return XXH3_64bits_digest(static_cast<XXH3_state_t*>(state_.get())); }

std::string Checksum::hex() const { return fmt::format("{:016x}", value()); }

}  // namespace weigh
