// A file that appears under its final name only when whole.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace weigh {

// Writes to a sibling named "NAME.weigh-partial", which is removed unless commit() succeeds. Failures
// throw an Error with the cause and the next step.
class OutputFile {
 public:
  // Claims `size` bytes of disk. Throws if there is not that much, if another process is writing the same
  // file, or if `path` exists and `overwrite` is false.
  OutputFile(std::filesystem::path path, std::uint64_t size, bool overwrite);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Safe to call concurrently. Bytes never written are zero.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  // Waits for the disk before renaming, so that a power cut cannot leave holes under the final name.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_path_;
  bool overwrite_;
  int descriptor_ = -1;
  mutable std::atomic<std::uint64_t> written_bytes_ = 0;
};

}  // namespace weigh
