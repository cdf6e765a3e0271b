// A file that appears under its final name only when whole.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "base/io/descriptor.h"

namespace weigh {

inline constexpr const char* kPartialEnding = ".weigh-partial";

// Writes to a sibling named "NAME.weigh-partial". Unless commit() succeeds, that is removed, or kept for
// another run if it holds saved progress. Failures throw an Error with the cause and the next step.
class OutputFile {
 public:
  // Claims `size` bytes of disk. Throws if there is not that much, if another process is writing the same
  // file, or if `path` exists and `overwrite` is false.
  // With a `fingerprint` of all that the content depends on, a partial file of the same one is continued.
  OutputFile(std::filesystem::path path, std::uint64_t size, bool overwrite,
             std::optional<std::uint64_t> fingerprint = std::nullopt);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Safe to call concurrently. Bytes never written are zero.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;

  void read(std::uint64_t offset, std::span<std::byte> out) const;

  // How far the work has come, in the caller's own measure. Zero for a fresh file.
  std::uint64_t progress() const { return progress_; }
  // Whether a partial file with another fingerprint had to be given up.
  bool replaced_other_work() const { return replaced_other_work_; }
  // Waits until all that was written is on the disk, then records `progress`. Does nothing without a
  // fingerprint. One call at a time, but write() may go on beside it.
  void save_progress(std::uint64_t progress);
  // Records a lower `progress`, for work that has to be done again.
  void rewind(std::uint64_t progress);
  // Lets the partial file be removed after all.
  void forget_progress() { progress_ = 0; }

  // Waits for the disk before renaming, so that a power cut cannot leave holes under the final name.
  void commit() { commit(size_); }
  // Keeps only the first `length` bytes. The rest served the caller to resume.
  void commit(std::uint64_t length);

 private:
  // Of the partial file, held or opened for the moment.
  int descriptor(Descriptor& opened) const;
  void record(std::uint64_t progress);

  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  std::uint64_t size_;
  bool overwrite_;
  std::optional<std::uint64_t> fingerprint_;
  std::uint64_t progress_ = 0;
  bool replaced_other_work_ = false;
  bool is_committed_ = false;
  Descriptor held_;  // with the lock. Only a process's first few files have one
  mutable std::atomic<std::uint64_t> written_bytes_ = 0;
};

std::filesystem::path partial_path_of(const std::filesystem::path& path);

// Does what OutputFile::commit would have, for a partial file whose writer was killed once it was whole.
void commit_partial(const std::filesystem::path& path, std::uint64_t length);

// The fingerprint under which a partial file of `path` has saved some progress, if one has.
std::optional<std::uint64_t> saved_fingerprint(const std::filesystem::path& path);

struct PlannedFile {
  std::filesystem::path path;
  std::uint64_t size = 0;
};

// Throws unless the files, which share a disk, can all be created: before any of them claims space. Their
// folders need not exist yet.
void require_room_for(std::span<const PlannedFile> files, bool overwrite);

// Throws unless a file can be created at `path` right now.
void require_writable(const std::filesystem::path& path, bool overwrite);

// Throws unless files can be put into `folder` once make_folder has made it.
void require_writable_folder(const std::filesystem::path& folder);

// With its parents, unless it exists.
void make_folder(const std::filesystem::path& path);

void write_whole_file(const std::filesystem::path& path, std::string_view content, bool overwrite);

}  // namespace weigh
