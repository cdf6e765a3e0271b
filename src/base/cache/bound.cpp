#include "base/cache/bound.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "base/core/units.h"
#include "base/io/environment.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// Reading a folder, as the trimming does, is no use of it.
void add_use(const fs::path& path, DiskUse& use) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 || S_ISLNK(status.st_mode)) return;
  const bool is_file = S_ISREG(status.st_mode);
  use.last_used = std::max<std::int64_t>({use.last_used, status.st_mtime, is_file ? status.st_atime : 0});
  use.files += is_file ? 1 : 0;
  use.bytes += is_file ? status.st_size : 0;
}

// Adds a file, or a folder with all that is in it. Links are not followed.
DiskUse disk_use_with(const fs::path& path, DiskUse use) {
  add_use(path, use);
  std::error_code error;
  for (fs::recursive_directory_iterator at(path, error); !error && at != fs::end(at); at.increment(error))
    add_use(at->path(), use);
  return use;
}

// Without the headers, which are small, and which any look at a model adds.
std::uint64_t cached_bytes() {
  std::uint64_t sum = 0;
  for (const CacheKind& kind : kCacheKinds) sum += kind.name == kHeaderCache.name ? 0 : disk_use(kind).bytes;
  return sum;
}

std::optional<std::uint64_t> size_in(const char* variable) {
  const std::string text = environment(variable);
  if (text.empty()) return std::nullopt;
  try {
    return text == "0" ? 0 : parse_size(text);
  } catch (const Error& error) {
    fail_usage("{}: {}", variable, error.what());
  }
}

Descriptor open_cache_folder() {
  return Descriptor(::open(weigh_cache_folder().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

void trim() {
  std::vector<std::pair<DiskUse, fs::path>> entries;
  std::uint64_t bytes = 0;
  for (const CacheKind& kind : kCacheKinds) {
    for (const fs::path& folder : cache_paths(kind)) {
      std::error_code absent;
      for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent))
        bytes += entries.emplace_back(disk_use_with(entry.path(), {}), entry.path()).first.bytes;
    }
  }
  // Of those that one job used, the largest go first.
  std::ranges::sort(entries, {},
                    [](const auto& entry) { return std::pair(entry.first.last_used, ~entry.first.bytes); });
  const std::uint64_t limit = cache_limit();
  for (const auto& [use, path] : entries) {
    if (bytes <= limit) break;
    std::error_code ignored;
    fs::remove_all(path, ignored);
    bytes -= use.bytes;
  }
}

}  // namespace

DiskUse disk_use(const CacheKind& kind) {
  DiskUse use;
  for (const fs::path& folder : cache_paths(kind)) use = disk_use_with(folder, use);
  return use;
}

std::uint64_t free_cache_bytes() {
  fs::path folder = fs::absolute(weigh_cache_folder());
  std::error_code unknown;
  while (folder.has_relative_path() && !fs::exists(folder, unknown)) folder = folder.parent_path();
  const std::uint64_t bytes = fs::space(folder, unknown).available;
  return unknown ? UINT64_MAX / 2 : bytes;
}

std::uint64_t cache_room() {
  return std::min(free_cache_bytes() + cached_bytes(), size_in("WEIGH_CACHE_ROOM").value_or(UINT64_MAX));
}

std::uint64_t cache_limit() {
  const std::optional<std::uint64_t> wanted = size_in("WEIGH_CACHE_LIMIT");
  return wanted ? *wanted : cache_room() / 2;
}

void mark_used(const fs::path& entry) {
  // A file's time of change tells its readers that it is still the same.
  std::error_code ignored;
  const std::array<timespec, 2> times{
      {{0, UTIME_NOW}, {0, fs::is_directory(entry, ignored) ? UTIME_NOW : UTIME_OMIT}}};
  ::utimensat(AT_FDCWD, entry.c_str(), times.data(), 0);
}

bool while_cache_is_idle(const std::function<void()>& work) {
  const Descriptor folder = open_cache_folder();
  if (folder && ::flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  work();
  return true;
}

CacheUse::CacheUse() : bytes_at_start_(cached_bytes()) {
  // A mistyped limit is refused before the job, not after it.
  for (const char* variable : {"WEIGH_CACHE_LIMIT", "WEIGH_CACHE_ROOM"}) size_in(variable);
  std::error_code read_only;
  fs::create_directories(weigh_cache_folder(), read_only);
  folder_ = open_cache_folder();
  if (folder_) ::flock(folder_.get(), LOCK_SH);
}

void CacheUse::finish() {
  const Descriptor folder = std::move(folder_);
  if (folder && cached_bytes() > bytes_at_start_ && ::flock(folder.get(), LOCK_EX | LOCK_NB) == 0) trim();
}

}  // namespace weigh
