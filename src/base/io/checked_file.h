// A remote file that is checked against its listed hash while it is read, in any order and across runs.
//
// The hash needs the bytes in order, and a conversion reads them in roughly that order. So the file is cut
// into blocks. A sweep hashes them from first to last, and a short hash of each, its mark, is noted the first
// time that it arrives, for the sweep or for a reader. A block that arrives again must have the same mark.
// Once the sweep ends with the right hash, every byte that any reader was given is therefore known to be
// right.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/core/listed_hash.h"
#include "base/io/byte_source.h"

namespace weigh {

class CheckedFile;

class DamagedDownload : public Error {
 public:
  DamagedDownload(const CheckedFile& file, const std::string& message)
      : Error(ErrorKind::kInput, message), file_(&file) {}
  const CheckedFile& file() const { return *file_; }

 private:
  const CheckedFile* file_;
};

std::string describe_damage(const std::string& name, const std::string& expected);

class CheckedFile final : public ByteSource {
 public:
  struct Origin {
    std::function<std::string()> find_hash;  // empty text when the server gives none
    std::function<void()> forget_header;     // which was cached, and has proved wrong
  };
  CheckedFile(SourcePtr remote, Origin origin);

  const std::string& name() const override { return remote_->name(); }
  std::uint64_t size() const override { return remote_->size(); }
  bool is_remote() const override { return true; }
  std::string version() const override { return remote_->version(); }
  void read(std::uint64_t offset, std::span<std::byte> out) const override;
  void read_header(std::uint64_t offset, std::span<std::byte> out) const override;
  void finish_header() const override { remote_->finish_header(); }
  Lease prefetch(ByteRange range) const override;

  // The first call may ask the server. Empty when there is none.
  const std::string& hash() const;

  // For a caller that hashes the whole file by itself.
  const ByteSource& unchecked() const { return *remote_; }

  // Until this call, reads fetch only what they ask for, and are compared with their blocks later. Needs a
  // hash.
  void start_checking() const;
  std::uint64_t swept_bytes() const;
  // Hashes at least up to `end`. Throws DamagedDownload, as reads do.
  void sweep(std::uint64_t end) const;
  // Sweeps the rest, and compares the early reads that are left.
  void finish_checking() const;
  // Forgets all blocks, so that the file can be fetched anew.
  void restart_checking() const;
  // Compares the early reads with a copy that is known to be right.
  void confirm_with(const ByteSource& copy) const;

  // What a later run needs to go on. Its size depends only on the file's.
  std::uint64_t state_bytes() const;
  std::string state() const;
  // Differs whenever the state does.
  std::uint64_t state_version() const { return changes_; }
  // Adds what an earlier run knew. False if that contradicts what is known already.
  bool restore(std::span<const std::byte> state) const;

 private:
  struct Block;
  struct EarlyRead {
    ByteRange range;
    std::uint64_t mark;
    bool agrees = false;  // with its block as that has arrived
  };
  struct Sweep {
    std::uint64_t blocks = 0;
    ListedHash hash;
  };

  ByteRange range_of(std::uint64_t block) const;
  std::vector<std::shared_ptr<Block>> blocks_over(ByteRange range) const;
  std::span<const std::byte> bytes_of(Block& block) const;
  void note_early_read(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void compare(const EarlyRead& read, std::span<const std::byte> bytes) const;

  const SourcePtr remote_;
  const Origin origin_;
  const std::uint64_t block_bytes_;
  mutable std::optional<std::string> hash_;
  mutable std::atomic<bool> is_checking_ = false;
  mutable std::atomic<std::uint64_t> changes_ = 0;
  mutable std::mutex sweep_mutex_;
  mutable std::mutex mutex_;  // for all below; never held while waiting for the network
  mutable std::optional<Sweep> sweep_;
  mutable std::vector<std::uint64_t> marks_;  // of each block; zero until it has arrived
  mutable std::vector<std::weak_ptr<Block>> held_;
  mutable std::multimap<std::uint64_t, EarlyRead> early_reads_;  // by block
};

// Compares what was read of `source` so far, if it is a CheckedFile, with a copy that is known to be right.
void confirm_reads(const ByteSource& source, const ByteSource& copy);

// Null unless `source` is a CheckedFile with a hash.
const CheckedFile* as_checkable(const ByteSource& source);

}  // namespace weigh
