#include "base/io/file_attributes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#if __has_include(<copyfile.h>)
#include <copyfile.h>
#endif

#include <cerrno>
#include <string>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/descriptor.h"

namespace weigh {
namespace {

// False, with errno set, on failure.
#ifdef COPYFILE_XATTR
bool copy_extended(int from, int to) {
  return ::fcopyfile(from, to, nullptr, COPYFILE_XATTR | COPYFILE_ACL) == 0;
}
#else
bool copy_extended(int from, int to) {
  constexpr std::size_t kMostBytes = 1 << 16;  // the kernel's limit, of names and of a value
  // The folder may have handed one down.
  ::fremovexattr(to, "system.posix_acl_access");
  std::string names(kMostBytes, '\0');
  std::string value(kMostBytes, '\0');
  const ssize_t length = ::flistxattr(from, names.data(), names.size());
  if (length < 0) return errno == ENOTSUP;
  names.resize(length);
  for (const std::string_view part : split(names, '\0')) {
    const std::string name(part);
    if (name.empty()) continue;
    const ssize_t size = ::fgetxattr(from, name.c_str(), value.data(), value.size());
    // The system labels a new file by itself, and may let nobody else do so.
    if ((size < 0 || ::fsetxattr(to, name.c_str(), value.data(), size, 0) != 0) &&
        !name.starts_with("security."))
      return false;
  }
  return true;
}
#endif

}  // namespace

void copy_attributes(const std::filesystem::path& from, const std::filesystem::path& to, bool is_whole) {
  const auto require = [&](bool is_done, std::string_view what) {
    if (!is_done)
      fail("{} cannot be replaced with its {} kept: {}. Name a new file with -o.", from.string(), what,
           errno_text(errno));
  };
  const Descriptor old(::open(from.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const Descriptor fresh(::open(to.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  struct stat wanted{};
  struct stat now{};
  require(old && fresh && ::fstat(old.get(), &wanted) == 0 && ::fstat(fresh.get(), &now) == 0, "attributes");
  if (wanted.st_uid != now.st_uid || wanted.st_gid != now.st_gid)
    require(::fchown(fresh.get(), wanted.st_uid, wanted.st_gid) == 0, "owner and group");
  if (is_whole) {
    require(::fsync(fresh.get()) == 0 || errno == EINVAL, "content");
    require(copy_extended(old.get(), fresh.get()), "extended attributes");
  }
  // Some file systems give every file one mode, and refuse any other.
  const mode_t mode = (wanted.st_mode & 07777) | (is_whole ? 0 : S_IWUSR);
  require(::fchmod(fresh.get(), mode) == 0 || wanted.st_mode == now.st_mode, "mode");
}

}  // namespace weigh
