// Lets one process at a time do a piece of work. A lock ends with its process, and leaves no file when
// released.
#pragma once

#include <filesystem>
#include <optional>
#include <utility>

#include "base/io/descriptor.h"

namespace weigh {

// Opens `path`, which is created if need be, and locks it. Gives no descriptor, with errno set, if that
// fails: EWOULDBLOCK when another process holds it.
Descriptor open_locked(const std::filesystem::path& path);

class FileLock {
 public:
  // Empty if another process holds it. Throws if `path` cannot be written.
  static std::optional<FileLock> take(const std::filesystem::path& path);
  FileLock(FileLock&&) = default;
  FileLock& operator=(FileLock&&) = delete;
  ~FileLock();

 private:
  FileLock(std::filesystem::path path, Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}

  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace weigh
