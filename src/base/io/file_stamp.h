// What the file system tells of a file's content without reading it.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>

namespace weigh {

struct FileStamp {
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::chrono::nanoseconds modified{};  // any program can set this back
  std::chrono::nanoseconds changed{};   // and none this, which a new link, mode or owner also moves

  bool operator==(const FileStamp&) const = default;
};

inline FileStamp stamp_of(const struct stat& status) {
  const auto time = [](const timespec& at) {
    return std::chrono::seconds(at.tv_sec) + std::chrono::nanoseconds(at.tv_nsec);
  };
  FileStamp stamp{status.st_ino, static_cast<std::uint64_t>(status.st_size)};
#ifdef __APPLE__
  stamp.modified = time(status.st_mtimespec);
  stamp.changed = time(status.st_ctimespec);
#else
  stamp.modified = time(status.st_mtim);
  stamp.changed = time(status.st_ctim);
#endif
  return stamp;
}

}  // namespace weigh
