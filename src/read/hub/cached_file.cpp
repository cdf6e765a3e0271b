#include "read/hub/cached_file.h"

#include <cstring>
#include <exception>
#include <mutex>
#include <utility>

#include "base/core/error.h"

namespace weigh {
namespace {

using Pieces = std::map<std::uint64_t, std::string>;

// Null unless one piece holds all of `range`.
const char* find_bytes(const Pieces& pieces, ByteRange range) {
  const auto after = pieces.upper_bound(range.offset);
  if (after == pieces.begin()) return nullptr;
  const auto& [offset, bytes] = *std::prev(after);
  return range.offset + range.length <= offset + bytes.size() ? bytes.data() + (range.offset - offset)
                                                              : nullptr;
}

void add_piece(Pieces& pieces, std::uint64_t offset, std::string_view bytes) {
  const auto end_of = [](Pieces::iterator piece) { return piece->first + piece->second.size(); };
  auto next = pieces.upper_bound(offset);
  const bool joins = next != pieces.begin() && end_of(std::prev(next)) >= offset;
  const auto piece = joins ? std::prev(next) : pieces.emplace_hint(next, offset, "");
  const auto extend = [&](std::uint64_t from, std::string_view more) {
    piece->second += more.substr(std::min<std::uint64_t>(end_of(piece) - from, more.size()));
  };
  extend(offset, bytes);
  for (; next != pieces.end() && next->first <= end_of(piece); next = pieces.erase(next))
    extend(next->first, next->second);
}

class CachedFile final : public ByteSource {
 public:
  CachedFile(SourcePtr remote, CacheSlot slot, CachedHeader known)
      : remote_(std::move(remote)),
        slot_(std::move(slot)),
        header_(std::move(known)),
        is_new_(!header_.file_size) {
    header_.file_size = remote_->size();
  }
  ~CachedFile() override {
    if (std::uncaught_exceptions() == 0) save();
  }

  const std::string& name() const override { return remote_->name(); }
  std::uint64_t size() const override { return remote_->size(); }
  bool is_remote() const override { return true; }
  std::string version() const override { return slot_.commit; }

  void forget() const {
    const std::lock_guard lock(mutex_);
    header_.pieces.clear();
    is_forgotten_ = true;
    slot_.cache->forget_header(slot_.commit, slot_.path);
  }

  void read(std::uint64_t offset, std::span<std::byte> out) const override {
    if (!copy_known(offset, out)) remote_->read(offset, out);
  }

  void read_header(std::uint64_t offset, std::span<std::byte> out) const override {
    reload();
    if (copy_known(offset, out)) return;
    remote_->read_header(offset, out);
    const std::lock_guard lock(mutex_);
    added_bytes_ += out.size();
    if (is_released_ || added_bytes_ > kMaxKeptBytes) return;
    add_piece(header_.pieces, offset, {reinterpret_cast<const char*>(out.data()), out.size()});
    is_new_ = true;
  }

  void finish_header() const override {
    remote_->finish_header();
    const std::lock_guard lock(mutex_);
    save();
    header_.pieces.clear();
    is_released_ = true;
  }

  Lease prefetch(ByteRange range) const override {
    require_inside(*this, range);
    const std::lock_guard lock(mutex_);
    return find_bytes(header_.pieces, range) != nullptr ? nullptr : remote_->prefetch(range);
  }

 private:
  bool copy_known(std::uint64_t offset, std::span<std::byte> out) const {
    require_inside(*this, {offset, out.size()});
    if (out.empty()) return true;
    const std::lock_guard lock(mutex_);
    const char* bytes = find_bytes(header_.pieces, {offset, out.size()});
    if (bytes != nullptr) std::memcpy(out.data(), bytes, out.size());
    return bytes != nullptr;
  }

  void reload() const {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(is_released_, false)) return;
    std::optional<CachedHeader> stored = slot_.cache->header(slot_.commit, slot_.path);
    if (stored && stored->file_size == size()) header_ = *std::move(stored);
  }

  void save() const {
    if (std::exchange(is_new_, false) && !is_forgotten_)
      slot_.cache->keep_header(slot_.commit, slot_.path, header_);
  }

  const SourcePtr remote_;
  const CacheSlot slot_;
  mutable std::mutex mutex_;  // for all below
  mutable CachedHeader header_;
  mutable bool is_new_;  // the cache lacks some of `header_`
  mutable bool is_released_ = false;
  mutable bool is_forgotten_ = false;
  mutable std::uint64_t added_bytes_ = 0;
};

class OfflineFile final : public ByteSource {
 public:
  OfflineFile(std::string name, std::uint64_t size, std::string variable)
      : name_(std::move(name)), size_(size), variable_(std::move(variable)) {}

  const std::string& name() const override { return name_; }
  std::uint64_t size() const override { return size_; }
  bool is_remote() const override { return true; }
  Lease prefetch(ByteRange /*range*/) const override { return nullptr; }
  void read(std::uint64_t /*offset*/, std::span<std::byte> /*out*/) const override {
    fail_offline(name_, variable_);
  }

 private:
  std::string name_;
  std::uint64_t size_;
  std::string variable_;
};

}  // namespace

SourcePtr cached_file(SourcePtr remote, CacheSlot slot, CachedHeader known) {
  return std::make_shared<CachedFile>(std::move(remote), std::move(slot), std::move(known));
}

void forget_cached_bytes(const ByteSource& file) {
  if (const auto* cached = dynamic_cast<const CachedFile*>(&file)) cached->forget();
}

SourcePtr offline_file(std::string name, std::uint64_t size, std::string offline_variable) {
  return std::make_shared<OfflineFile>(std::move(name), size, std::move(offline_variable));
}

void fail_offline(const std::string& name, const std::string& offline_variable) {
  fail(
      "what is needed of {} is in no cache, and {} forbids asking the Hub. Unset it, or download the model "
      "first.",
      name, offline_variable);
}

}  // namespace weigh
