#include "base/io/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/core/error.h"

namespace weigh {

Descriptor open_locked(const std::filesystem::path& path) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!file) return file;
  const bool locked_by_other = ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  // The other process may have renamed or removed the file between our open and our lock.
  struct stat opened{};
  struct stat named{};
  if (locked_by_other || ::fstat(file.get(), &opened) != 0 || ::stat(path.c_str(), &named) != 0 ||
      opened.st_ino != named.st_ino) {
    file = Descriptor();
    errno = EWOULDBLOCK;
  }
  return file;
}

std::optional<FileLock> FileLock::take(const std::filesystem::path& path) {
  Descriptor file = open_locked(path);
  if (file) return FileLock(path, std::move(file));
  if (errno != EWOULDBLOCK)
    fail("cannot write in {}: {}. Choose another place.",
         std::filesystem::absolute(path).parent_path().string(), errno_text(errno));
  return std::nullopt;
}

FileLock::~FileLock() {
  if (file_) ::unlink(path_.c_str());
}

}  // namespace weigh
