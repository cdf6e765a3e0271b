// A file, near or far, read by offset.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/core/error.h"

namespace weigh {

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

// Keeps prefetched bytes in memory. Dropping it frees them and abandons a transfer under way.
using Lease = std::shared_ptr<void>;

// What was made from the bytes that were read before is of no use.
class SourceChanged : public Error {
 public:
  explicit SourceChanged(const std::string& message) : Error(ErrorKind::kInput, message) {}
};

// Has no position, so every method is safe to call concurrently. Failures throw an Error that names the
// file; so does a read past the end.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // For messages: a path, or "owner/name/file". Never holds a token or a signed address.
  virtual const std::string& name() const = 0;
  virtual std::uint64_t size() const = 0;

  // Fills `out` with tensor data, which is not kept.
  virtual void read(std::uint64_t offset, std::span<std::byte> out) const = 0;

  // The same for bytes that describe the file. A remote source may keep those, and reuses what
  // FileSet::open already fetched.
  virtual void read_header(std::uint64_t offset, std::span<std::byte> out) const { read(offset, out); }

  // Says that the header has been read and made sense, so that the memory which held it can go.
  virtual void finish_header() const {}

  // Starts fetching `range` and returns at once. While the lease lives, reads inside the range make no
  // request of their own.
  virtual Lease prefetch(ByteRange range) const = 0;

  // Differs whenever the content does: a modification time, or a server's ETag. Empty when nothing tells.
  virtual std::string version() const { return {}; }

  // Throws SourceChanged if a local file is no longer what was opened.
  virtual void require_unchanged() const {}

  // True when each read costs a round trip.
  virtual bool is_remote() const = 0;
};

using SourcePtr = std::shared_ptr<const ByteSource>;

// Throws unless `source` holds all of `range`.
void require_inside(const ByteSource& source, ByteRange range);

}  // namespace weigh
