// A model's files: a local folder, or a repository at one commit.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/byte_source.h"
#include "base/io/network_hooks.h"

namespace weigh {

struct FileEntry {
  std::string path;  // relative, with '/'
  std::uint64_t size = 0;
  std::string sha256;  // hex; empty when the listing does not give it
  std::string git_id;  // likewise; only a file without a SHA-256 has one

  const std::string& hash() const { return sha256.empty() ? git_id : sha256; }
};

inline constexpr std::uint64_t kWholeFile = UINT64_MAX;

struct FileRequest {
  std::string path;
  // How much of the start the caller is about to ask read_header for. May exceed the file's size.
  std::uint64_t head_bytes = 0;
  // Optional. Given that head, says how long the header really is, so that the rest is fetched at once
  // beside the other files. May run on any thread, and must not throw.
  std::function<std::uint64_t(std::string_view head)> header_bytes;
};

// Told how many more bytes have arrived.
using OnBytes = std::function<void(std::uint64_t bytes)>;

class FileSet {
 public:
  virtual ~FileSet() = default;

  // For messages: the folder, or "owner/name".
  virtual const std::string& name() const = 0;

  // Every file, sorted by path; empty when the server cannot list them. Only the first call costs anything.
  virtual const std::optional<std::vector<FileEntry>>& list() = 0;

  // Opens the files together, fetching their heads in parallel. A file that does not exist gives null.
  // A path that would leave the set (absolute, or with "..") throws.
  virtual std::vector<SourcePtr> open(std::span<const FileRequest> requests) = 0;

  // Downloads a file, if it exists, to where the next run will find it. Only Hub repositories have such a
  // place.
  virtual void keep(const std::string& /*path*/, const OnBytes& /*on_bytes*/) {}

  virtual Transfer transfer() const = 0;

  // For each small file that was opened and is not what the server lists, a sentence that says so.
  virtual std::vector<std::string> damage() const { return {}; }
  // Throws the first of them.
  void refuse_damage() const;
};

// Throws unless `path` stays inside `files`. Such names come from indexes and listings, which anyone writes.
void require_inside(const FileSet& files, std::string_view path);

}  // namespace weigh
