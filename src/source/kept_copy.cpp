#include "source/kept_copy.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>

#include "cache/store.h"
#include "core/units.h"
#include "hub/download_cache.h"
#include "io/local_file.h"
#include "io/output_file.h"
#include "source/fingerprint.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// Each file has a folder of its own, laid out as the Hub's cache is, with these for its commit and its name.
constexpr const char* kCommit = "kept";
constexpr const char* kName = "weights";

// Answers as the remote file would, so that provenance and cache keys do not depend on the copy.
class KeptFile final : public ByteSource {
 public:
  KeptFile(SourcePtr remote, SourcePtr copy, fs::path litter)
      : remote_(std::move(remote)), copy_(std::move(copy)), litter_(std::move(litter)) {}
  ~KeptFile() override {
    std::error_code ignored;
    if (!litter_.empty()) fs::remove_all(litter_, ignored);
  }

  const std::string& name() const override { return remote_->name(); }
  std::uint64_t size() const override { return remote_->size(); }
  std::string version() const override { return remote_->version(); }
  bool is_remote() const override { return true; }
  void read(std::uint64_t offset, std::span<std::byte> out) const override { copy_->read(offset, out); }
  Lease prefetch(ByteRange range) const override { return copy_->prefetch(range); }

 private:
  SourcePtr remote_;
  SourcePtr copy_;
  fs::path litter_;  // the copy's folder, if no later run could tell that it is still right
};

struct Copy {
  WeightFile& file;
  DownloadCache place;
  bool is_reusable;

  fs::path path() const { return place.folder / "snapshots" / kCommit / kName; }
  bool is_whole() const {
    std::error_code ignored;
    return fs::file_size(path(), ignored) == file.source->size();
  }
};

std::vector<Copy> plan_copies(Source& source) {
  std::vector<Copy> copies;
  for (WeightFile& file : source.model.checkpoint.files) {
    if (!file.source->is_remote() || dynamic_cast<const KeptFile*>(file.source.get()) != nullptr) continue;
    const std::string version = file_version(source, file);
    const std::string key =
        make_key({source.label, file.source->name(), version.empty() ? identity_of(source) : version});
    copies.push_back({file, {cache_path(kModelCache) / (key + ".source"), kCommit}, !version.empty()});
  }
  return copies;
}

// An unfinished download has claimed its whole size already.
std::uint64_t unclaimed_bytes(const Copy& copy) {
  std::uint64_t claimed = 0;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(copy.place.folder / "blobs", ignored))
    claimed += entry.is_regular_file() ? entry.file_size() : 0;
  return copy.file.source->size() - std::min(copy.file.source->size(), claimed);
}

std::string listed_hash(const Source& source, const WeightFile& file) {
  const auto& listing = source.files->list();
  if (!listing || source.revision.empty() || file_version(source, file) != source.revision) return {};
  const auto entry = std::ranges::find(*listing, file.path, &FileEntry::path);
  return entry == listing->end() ? "" : entry->sha256;
}

}  // namespace

void keep_for_rereading(Source& source, std::uint64_t other_bytes, const Monitor& monitor,
                        std::vector<std::string>& warnings) {
  const std::vector<Copy> copies = plan_copies(source);
  std::uint64_t missing_bytes = 0;
  std::uint64_t needed_bytes = other_bytes;
  for (const Copy& copy : copies) {
    missing_bytes += copy.is_whole() ? 0 : copy.file.source->size();
    needed_bytes += unclaimed_bytes(copy);
  }
  if (missing_bytes > 0) {
    const fs::path folder = cache_path(kModelCache);
    make_folder(folder);
    std::error_code unknown;
    if (const std::uint64_t free_bytes = fs::space(folder, unknown).available; needed_bytes > free_bytes) {
      warnings.push_back(
          fmt::format("{} is fetched more than once, since keeping it would need {} in {}, and {} are free. "
                      "Set WEIGH_CACHE to a larger disk to avoid that.",
                      source.label, format_bytes(needed_bytes), folder.string(), format_bytes(free_bytes)));
      monitor.announce(Stage::kPlanning, warnings.back());
      return;
    }
    monitor.announce(Stage::kDownloading,
                     fmt::format("keeping {} of {} on disk, since this job reads it more than once; `weigh "
                                 "cache --clear models` frees it",
                                 format_bytes(missing_bytes), source.label),
                     0, missing_bytes);
  }
  std::uint64_t done = 0;
  for (const Copy& copy : copies) {
    if (!copy.is_whole()) {
      copy.place.keep(*copy.file.source, kName, listed_hash(source, copy.file), [&](std::uint64_t bytes) {
        done += bytes;
        monitor.advance(Stage::kDownloading, done, missing_bytes, done);
      });
    }
    copy.file.source = std::make_shared<KeptFile>(copy.file.source, open_local_file(copy.path()),
                                                  copy.is_reusable ? fs::path() : copy.place.folder);
  }
}

}  // namespace weigh
