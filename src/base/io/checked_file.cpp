#include "base/io/checked_file.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/core/fingerprint.h"
#include "base/core/sizes.h"

namespace weigh {
namespace {

// A file has about this many, unless they would be smaller or larger than these bounds.
constexpr std::uint64_t kUsualBlocks = 4096;
constexpr std::uint64_t kLeastBlockBytes = 4 * kKiB;
constexpr std::uint64_t kMostBlockBytes = kMiB;
constexpr std::uint64_t kSweepStepBytes = 8 * kMiB;

// Never zero.
std::uint64_t mark_of(std::span<const std::byte> bytes, std::uint64_t earlier = 0) {
  return std::max<std::uint64_t>(extend_fingerprint(earlier, bytes), 1);
}

template <typename Value>
std::span<const std::byte> as_bytes_of(const Value& value) {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace

struct CheckedFile::Block {
  std::uint64_t index = 0;
  Lease lease;  // until the bytes are here
  std::mutex mutex;
  std::vector<std::byte> bytes;
};

std::string describe_damage(const std::string& name, const std::string& expected) {
  return fmt::format(
      "{} arrived with another {} hash than the Hub lists. Try again, or use another mirror or proxy.", name,
      is_git_id(expected) ? "git" : "SHA-256");
}

const CheckedFile* as_checkable(const ByteSource& source) {
  const auto* file = dynamic_cast<const CheckedFile*>(&source);
  return file != nullptr && !file->hash().empty() ? file : nullptr;
}

CheckedFile::CheckedFile(SourcePtr remote, Origin origin)
    : remote_(std::move(remote)),
      origin_(std::move(origin)),
      block_bytes_(std::clamp(std::bit_ceil(size() / kUsualBlocks), kLeastBlockBytes, kMostBlockBytes)) {}

const std::string& CheckedFile::hash() const {
  if (!hash_) hash_ = origin_.find_hash();
  return *hash_;
}

ByteRange CheckedFile::range_of(std::uint64_t block) const {
  return {block * block_bytes_, std::min(block_bytes_, size() - block * block_bytes_)};
}

void CheckedFile::note_early_read(std::uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const std::uint64_t length = std::min<std::uint64_t>(bytes.size(), block_bytes_ - offset % block_bytes_);
    const EarlyRead read{{offset, length}, mark_of(bytes.first(length))};
    const std::scoped_lock lock(mutex_);
    early_reads_.emplace(offset / block_bytes_, read);
    offset += length;
    bytes = bytes.subspan(length);
  }
}

// Whatever was made of an early read is beyond repair, since nothing tells what that was.
void CheckedFile::compare(const EarlyRead& read, std::span<const std::byte> bytes) const {
  if (mark_of(bytes) == read.mark) return;
  origin_.forget_header();
  throw SourceChanged(describe_damage(name(), hash()));
}

void CheckedFile::read_header(std::uint64_t offset, std::span<std::byte> out) const {
  if (is_checking_) return read(offset, out);
  remote_->read_header(offset, out);
  note_early_read(offset, out);
}

void CheckedFile::read(std::uint64_t offset, std::span<std::byte> out) const {
  if (!is_checking_) {
    remote_->read(offset, out);
    return note_early_read(offset, out);
  }
  for (std::shared_ptr<Block>& block : blocks_over({offset, out.size()})) {
    const std::span<const std::byte> bytes = bytes_of(*block).subspan(offset % block_bytes_);
    const std::size_t length = std::min(bytes.size(), out.size());
    std::memcpy(out.data(), bytes.data(), length);
    offset += length;
    out = out.subspan(length);
    block.reset();
  }
}

Lease CheckedFile::prefetch(ByteRange range) const {
  if (!is_checking_) return remote_->prefetch(range);
  return std::make_shared<std::vector<std::shared_ptr<Block>>>(blocks_over(range));
}

std::vector<std::shared_ptr<CheckedFile::Block>> CheckedFile::blocks_over(ByteRange range) const {
  require_inside(*this, range);
  std::vector<std::shared_ptr<Block>> blocks;
  const std::uint64_t end = range.length == 0 ? 0 : ceil_div(range.offset + range.length, block_bytes_);
  const std::scoped_lock lock(mutex_);
  for (std::uint64_t next = range.offset / block_bytes_; next < end;) {
    if (std::shared_ptr<Block> held = held_[next].lock()) {
      blocks.push_back(std::move(held));
      ++next;
      continue;
    }
    // Neighbours that nobody holds come in one request.
    const std::uint64_t first = next++;
    while (next < end && held_[next].expired() && (next - first) * block_bytes_ < 2 * kSweepStepBytes) ++next;
    const Lease lease = remote_->prefetch(
        {first * block_bytes_, std::min(next * block_bytes_, size()) - first * block_bytes_});
    for (std::uint64_t index = first; index < next; ++index)
      held_[index] = blocks.emplace_back(std::make_shared<Block>(index, lease));
  }
  return blocks;
}

std::span<const std::byte> CheckedFile::bytes_of(Block& block) const {
  const std::scoped_lock loading(block.mutex);
  if (!block.bytes.empty()) return block.bytes;
  const ByteRange range = range_of(block.index);
  std::vector<std::byte> bytes(range.length);
  remote_->read(range.offset, bytes);
  const std::uint64_t mark = mark_of(bytes);

  const std::scoped_lock lock(mutex_);
  if (marks_[block.index] != 0 && marks_[block.index] != mark)
    throw DamagedDownload(*this, describe_damage(name(), hash()));
  if (std::exchange(marks_[block.index], mark) == 0) ++changes_;
  // They stay until the hash is known, since it may be this block that is wrong.
  const auto [first, end] = early_reads_.equal_range(block.index);
  for (auto read = first; read != end; ++read) {
    EarlyRead& early = read->second;
    early.agrees = mark_of(std::span(bytes).subspan(early.range.offset - range.offset, early.range.length)) ==
                   early.mark;
  }
  block.lease.reset();
  block.bytes = std::move(bytes);
  return block.bytes;
}

void CheckedFile::start_checking() const {
  if (!is_checking_) restart_checking();
}

void CheckedFile::restart_checking() const {
  const Sweep start{0, ListedHash(hash(), size())};
  const std::scoped_lock lock(sweep_mutex_, mutex_);
  sweep_ = start;
  marks_.assign(ceil_div(size(), block_bytes_), 0);
  held_.assign(marks_.size(), {});
  for (auto& [block, read] : early_reads_) read.agrees = false;
  is_checking_ = true;
  ++changes_;
}

std::uint64_t CheckedFile::swept_bytes() const {
  const std::scoped_lock lock(mutex_);
  return std::min(sweep_->blocks * block_bytes_, size());
}

void CheckedFile::sweep(std::uint64_t end) const {
  const std::scoped_lock one_at_a_time(sweep_mutex_);
  for (std::uint64_t start = swept_bytes(); start < end; start = swept_bytes()) {
    Sweep sweep = *sweep_;
    for (const std::shared_ptr<Block>& block : blocks_over({start, std::min(end - start, kSweepStepBytes)})) {
      sweep.hash.add(bytes_of(*block));
      ++sweep.blocks;
    }
    // The sweep is only ever seen to end with the right hash.
    if (sweep.blocks == marks_.size() && sweep.hash.hex() != hash()) {
      origin_.forget_header();
      throw DamagedDownload(*this, describe_damage(name(), hash()));
    }
    const std::scoped_lock lock(mutex_);
    sweep_ = sweep;
    ++changes_;
  }
}

void CheckedFile::finish_checking() const {
  sweep(size());
  confirm_with(*this);
}

void CheckedFile::confirm_with(const ByteSource& copy) const {
  std::unique_lock lock(mutex_);
  const std::multimap<std::uint64_t, EarlyRead> reads = std::exchange(early_reads_, {});
  lock.unlock();
  Lease block;
  std::vector<std::byte> bytes;
  for (const auto& [index, read] : reads) {
    if (read.agrees) continue;
    block = copy.prefetch(range_of(index));
    bytes.resize(read.range.length);
    copy.read(read.range.offset, bytes);
    compare(read, bytes);
  }
}

// The marks, the sweep, and a mark of the sweep with the marks that it has passed.
std::uint64_t CheckedFile::state_bytes() const {
  return (ceil_div(size(), block_bytes_) + 1) * sizeof(std::uint64_t) + sizeof(Sweep);
}

std::string CheckedFile::state() const {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t seal =
      mark_of(as_bytes_of(*sweep_), mark_of(std::as_bytes(std::span(marks_).first(sweep_->blocks))));
  std::string state;
  for (const std::span<const std::byte> bytes :
       {std::as_bytes(std::span(marks_)), as_bytes_of(*sweep_), as_bytes_of(seal)})
    state.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return state;
}

bool CheckedFile::restore(std::span<const std::byte> state) const {
  const std::scoped_lock lock(sweep_mutex_, mutex_);
  std::vector<std::uint64_t> marks(marks_.size());
  Sweep sweep = *sweep_;
  std::uint64_t seal = 0;
  const std::size_t mark_bytes = std::span(marks).size_bytes();
  std::memcpy(marks.data(), state.data(), mark_bytes);
  std::memcpy(static_cast<void*>(&sweep), &state[mark_bytes], sizeof sweep);
  std::memcpy(&seal, &state[mark_bytes + sizeof sweep], sizeof seal);
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (marks[i] != 0 && marks_[i] != 0 && marks[i] != marks_[i]) return false;
  }
  for (std::size_t i = 0; i < marks.size(); ++i) marks_[i] |= marks[i];
  // A sweep that a power cut has torn is done again.
  if (sweep.blocks > sweep_->blocks && sweep.blocks <= marks.size() &&
      seal == mark_of(as_bytes_of(sweep), mark_of(std::as_bytes(std::span(marks).first(sweep.blocks)))))
    sweep_ = sweep;
  ++changes_;
  return true;
}

void confirm_reads(const ByteSource& source, const ByteSource& copy) {
  if (const auto* file = dynamic_cast<const CheckedFile*>(&source)) file->confirm_with(copy);
}

}  // namespace weigh
