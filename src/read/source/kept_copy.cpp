#include "read/source/kept_copy.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <utility>

#include "base/cache/sealed_file.h"
#include "base/cache/store.h"
#include "base/core/units.h"
#include "base/io/checked_file.h"
#include "base/io/local_file.h"
#include "base/io/output_file.h"
#include "read/formats/side_files.h"
#include "read/hub/download_cache.h"
#include "read/source/fingerprint.h"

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

}  // namespace

void keep_for_rereading(Source& source, std::uint64_t other_bytes, const Monitor& monitor,
                        std::vector<std::string>& warnings) {
  const std::vector<Copy> copies = plan_copies(source);
  std::uint64_t missing_bytes = 0;
  std::uint64_t needed_bytes = other_bytes;
  for (const Copy& copy : copies) {
    missing_bytes += is_sealed(copy.path(), monitor) ? 0 : copy.file.source->size();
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
    const FileLock lock = lock_entry(copy.place.folder, monitor);
    if (!is_sealed(copy.path(), monitor)) {
      copy.place.keep(*copy.file.source, kName, [&](std::uint64_t bytes) {
        done += bytes;
        monitor.advance(Stage::kDownloading, done, missing_bytes, done);
      });
      seal_file(copy.path(), monitor);
    }
    const SourcePtr local = open_local_file(copy.path());
    confirm_reads(*copy.file.source, *local);
    copy.file.source = std::make_shared<KeptFile>(copy.file.source, local,
                                                  copy.is_reusable ? fs::path() : copy.place.folder);
  }
}

void keep_in_hub_cache(Source& source, const Monitor& monitor, std::vector<std::string>& warnings) {
  Checkpoint& checkpoint = source.model.checkpoint;
  const std::span files = std::span(checkpoint.files).first(checkpoint.files.size() - source.adapter_files);
  if (source.revision.empty()) {
    if (files.front().source->is_remote())
      warnings.emplace_back(
          "The Hugging Face cache holds only commits of Hub repositories, so this source is not kept.");
    return;
  }
  std::set<std::string> paths = {checkpoint.set.path};
  if (checkpoint.format != Format::kGguf) {
    for (const std::string& path : side_file_paths(*source.files, source.folder)) paths.insert(path);
  }
  std::uint64_t total = 0;
  for (const WeightFile& file : files) {
    paths.insert(file.path);
    total += file.source->is_remote() ? file.source->size() : 0;
  }
  const FileLock lock = lock_entry(cache_path(kModelCache) / make_key({source.revision}), monitor);
  std::uint64_t done = 0;
  for (const std::string& path : paths) {
    source.files->keep(path, [&](std::uint64_t bytes) {
      done += bytes;
      monitor.advance(Stage::kDownloading, std::min(done, total), total, done);
    });
  }
  for (WeightFile& file : files) {
    const FileRequest request{file.path};
    const SourcePtr local = source.files->open({&request, 1}).front();
    confirm_reads(*file.source, *local);
    file.source = local;
  }
}

}  // namespace weigh
