#include "base/cache/store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "base/cache/bound.h"
#include "base/core/digest.h"
#include "base/core/error.h"
#include "base/io/descriptor.h"
#include "base/io/environment.h"
#include "base/io/output_file.h"

namespace weigh {

namespace fs = std::filesystem;

std::string weigh_cache_folder() { return path_setting("WEIGH_CACHE", cache_home() + "/weigh"); }

fs::path cache_path(const CacheKind& kind) {
  return fs::path(weigh_cache_folder()) / fmt::format("{}-v{}", kind.name, kind.version);
}

std::vector<fs::path> cache_paths(const CacheKind& kind) {
  std::vector<fs::path> paths;
  for (CacheKind each = kind; each.version > 0; --each.version) paths.push_back(cache_path(each));
  return paths;
}

std::string make_key(std::initializer_list<std::string_view> parts) {
  Digest digest("SHA256");
  for (const std::string_view part : parts) {
    digest.add(fmt::format("{}:", part.size()));
    digest.add(part);
  }
  return digest.hex().substr(0, 32);
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool has_size(const fs::path& path, std::uint64_t bytes) {
  std::error_code ignored;
  return fs::file_size(path, ignored) == bytes;
}

FileLock lock_entry(const fs::path& path, const Monitor& monitor) {
  make_folder(path.parent_path());
  mark_used(path);
  // A job that only looks holds the lock for a moment, which is no news.
  constexpr int kSilentTries = 10;
  for (int tries = 0;; ++tries) {
    if (std::optional<FileLock> lock = FileLock::take(path.string() + ".lock")) return *std::move(lock);
    if (tries == kSilentTries)
      monitor.announce(Stage::kWaiting, "another job is making the same entry of the cache.");
    throw_if_cancelled(monitor.cancel);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

EntryWriter::EntryWriter(fs::path path)
    : path_(std::move(path)),
      partial_path_(fmt::format("{}.{}.weigh-partial", path_.string(), std::random_device()())) {
  make_folder(path_.parent_path());
  file_.open(partial_path_, std::ios::binary);
  check();
}

EntryWriter::~EntryWriter() {
  std::error_code ignored;
  fs::remove(partial_path_, ignored);
}

void EntryWriter::check() {
  if (!file_)
    fail("cannot write {}: {}. Free some space, or set WEIGH_CACHE to another folder.", path_.string(),
         errno_text(errno));
}

void EntryWriter::append(std::string_view bytes) {
  file_.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  check();
}

void EntryWriter::commit(Durability durability) {
  file_.close();
  if (durability == Durability::kOnDisk &&
      ::fsync(Descriptor(::open(partial_path_.c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0)
    file_.setstate(std::ios::badbit);
  check();
  fs::rename(partial_path_, path_);
}

void write_entry(const fs::path& path, std::string_view bytes, Durability durability) {
  EntryWriter writer(path);
  writer.append(bytes);
  writer.commit(durability);
}

void EntryReader::reject() const {
  std::error_code ignored;
  fs::remove(path_, ignored);
  fail("{} in the cache was damaged, and is now removed. Run the same command again.", path_.string());
}

}  // namespace weigh
