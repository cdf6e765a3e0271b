#include "base/io/local_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <thread>
#include <tuple>

#include "base/core/error.h"
#include "base/core/sizes.h"
#include "base/io/descriptor.h"
#include "base/io/file_stamp.h"

namespace weigh {
namespace {

// macOS allows a process 256 descriptors, and a model may have thousands of shards.
constexpr int kMaxHeldDescriptors = 64;
std::atomic<int> open_files = 0;

[[noreturn]] void fail_to_read(const std::string& name, int code) {
  fail(
      "cannot read {}: {}. {}", name, errno_text(code),
      code == EACCES ? "Check the permissions of the file and its folders." : "Check the path and its disk.");
}

Descriptor open_for_reading(const std::string& name) {
  Descriptor file(::open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) fail_to_read(name, errno);
  return file;
}

void hint_read_ahead(int descriptor, ByteRange range) {
#ifdef __APPLE__
  radvisory advice{static_cast<off_t>(range.offset), static_cast<int>(std::min(range.length, kGiB))};
  ::fcntl(descriptor, F_RDADVISE, &advice);
#else
  ::posix_fadvise(descriptor, static_cast<off_t>(range.offset), static_cast<off_t>(range.length),
                  POSIX_FADV_WILLNEED);
#endif
}

// A new link, mode or owner moves the time of change too, and must not end hours of work.
bool has_other_content(const struct stat& before, const struct stat& now) {
  const auto standing = [](const struct stat& status) {
    return std::tuple(status.st_nlink, status.st_mode, status.st_uid, status.st_gid);
  };
  FileStamp stamp = stamp_of(now);
  if (standing(now) != standing(before)) stamp.changed = stamp_of(before).changed;
  return stamp != stamp_of(before);
}

// A file system's clock moves in steps, and a second write within one would leave the stamp as it is.
void wait_until_settled(const FileStamp& stamp) {
  using namespace std::chrono_literals;
  const std::chrono::nanoseconds step = stamp.changed % 1s == 0ns ? 2010ms : 15ms;
  const auto age = std::chrono::system_clock::now().time_since_epoch() - stamp.changed;
  if (std::chrono::abs(age) < step) std::this_thread::sleep_for(step - age);
}

class LocalFile final : public ByteSource {
 public:
  LocalFile(std::string name, const struct stat& status)
      : name_(std::move(name)), size_(status.st_size), status_(status), held_(open_for_reading(name_)) {
    if (++open_files > kMaxHeldDescriptors) held_ = Descriptor();
  }
  ~LocalFile() override { --open_files; }

  const std::string& name() const override { return name_; }
  std::uint64_t size() const override { return size_; }
  bool is_remote() const override { return false; }

  std::string version() const override {
    const FileStamp stamp = stamp_of(status_);
    wait_until_settled(stamp);
    require_unchanged();
    return fmt::format("{} {} {} {}", stamp.inode, stamp.size, stamp.modified.count(), stamp.changed.count());
  }

  void require_unchanged() const override {
    struct stat now{};
    if (::stat(name_.c_str(), &now) != 0 || has_other_content(status_, now)) fail_changed();
  }

  void read(std::uint64_t offset, std::span<std::byte> out) const override {
    require_inside(*this, {offset, out.size()});
    const Descriptor reopened = held_ ? Descriptor() : open_for_reading(name_);
    const int file = held_ ? held_.get() : reopened.get();
    const int code = read_fully(file, offset, out);
    struct stat now{};
    if (code == ENODATA || (::fstat(file, &now) == 0 && has_other_content(status_, now))) fail_changed();
    if (code != 0) fail_to_read(name_, code);
  }

  Lease prefetch(ByteRange range) const override {
    require_inside(*this, range);
    if (range.length > 0) hint_read_ahead(held_ ? held_.get() : open_for_reading(name_).get(), range);
    return nullptr;
  }

 private:
  [[noreturn]] void fail_changed() const {
    throw SourceChanged(fmt::format(
        "{} changed while it was being read. Wait for whatever is writing it, then try again.", name_));
  }

  std::string name_;
  std::uint64_t size_;
  struct stat status_;
  Descriptor held_;
};

}  // namespace

SourcePtr open_local_file(const std::filesystem::path& path) {
  const std::string name = path.string();
  struct stat status{};
  if (::stat(name.c_str(), &status) != 0) {
    if (errno != ENOENT && errno != ENOTDIR) fail_to_read(name, errno);
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) return nullptr;
    fail("{} is a link to {}, which does not exist. Download it again, or copy it with its target (cp -L).",
         name, target.string());
  }
  if (S_ISDIR(status.st_mode))
    fail("{} is a folder where a file was expected. Check the model's files.", name);
  if (!S_ISREG(status.st_mode)) {
    fail("{} is a {}, which cannot be read by offset. Save it as a file first.", name,
         S_ISFIFO(status.st_mode) ? "pipe" : "device or socket");
  }
  return std::make_shared<LocalFile>(name, status);
}

}  // namespace weigh
