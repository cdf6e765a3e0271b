#include "base/io/remote_file.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/spool.h"

namespace weigh {
namespace {

// Keeps a reader that asks for a few bytes at a time from paying a round trip for each.
constexpr std::uint64_t kMinHeaderStepBytes = 16 * kKiB;

// A range on its way, or in memory.
struct Piece {
  ByteRange range;
  Download download;
};
using PiecePtr = std::shared_ptr<const Piece>;

std::uint64_t end_of(ByteRange range) { return range.offset + range.length; }

[[noreturn]] void fail_refused(const Server& server, const std::string& name, const HttpReply& reply) {
  throw NetworkError(fmt::format("cannot read {}: {}", name, server.explain(reply)));
}

// nginx, Apache and others make their ETag of a file's size and modification time, which stay when a file is
// copied over another with its time. A weak one promises no equal bytes at all.
bool follows_content(std::string_view etag, std::uint64_t size) {
  const bool is_weak = etag.starts_with("W/");
  const std::string tag = replace_all(etag.substr(is_weak ? 2 : 0), "\"", "");
  if (tag.size() >= 32 && tag.find_first_not_of("0123456789abcdef") >= 32) return true;
  return !is_weak && std::ranges::none_of(std::array{10, 16, 36}, [&](int base) {
    std::array<char, 24> digits{};
    const std::string_view text(digits.data(),
                                std::to_chars(digits.data(), digits.data() + digits.size(), size, base).ptr);
    return tag.starts_with(text) || tag.ends_with(text) || contains(tag, fmt::format("-{}-", text));
  });
}

class RemoteFile final : public ByteSource {
 public:
  RemoteFile(std::shared_ptr<const Server> server, std::shared_ptr<Route> route, std::uint64_t size,
             Downloaded& head)
      : server_(std::move(server)),
        route_(std::move(route)),
        size_(size),
        version_(follows_content(head.reply.header("etag"), size) ? head.reply.header("etag") : ""),
        range_ignored_(head.range_ignored),
        head_(std::move(head.bytes)) {}

  const std::string& name() const override { return route_->name; }
  std::uint64_t size() const override { return size_; }
  bool is_remote() const override { return true; }
  std::string version() const override { return version_; }

  void read(std::uint64_t offset, std::span<std::byte> out) const override {
    require_inside(*this, {offset, out.size()});
    if (out.empty() || copy_from_head(offset, out)) return;
    if (range_ignored_) {
      if (!spool().read(offset, out)) fail_refused(*server_, name(), spool().download().wait().reply);
      return;
    }
    // A window of pieces bounds what a very large read holds besides `out`.
    const std::uint64_t end = offset + out.size();
    std::deque<PiecePtr> window;
    for (std::uint64_t asked = offset; !out.empty(); window.pop_front()) {
      for (; asked < end && window.size() < kMaxBulkRequestsPerHost; asked = end_of(window.back()->range)) {
        window.push_back(piece_at(asked, end));
      }
      const Piece& piece = *window.front();
      const std::size_t count = std::min(end, end_of(piece.range)) - offset;
      std::memcpy(out.data(), bytes_of(piece).data() + (offset - piece.range.offset), count);
      offset += count;
      out = out.subspan(count);
    }
  }

  void read_header(std::uint64_t offset, std::span<std::byte> out) const override {
    require_inside(*this, {offset, out.size()});
    if (!out.empty()) grow_head({offset, out.size()});
    read(offset, out);
  }

  void finish_header() const override {
    const std::scoped_lock lock(growth_mutex_, mutex_);
    std::string().swap(head_);
  }

  Lease prefetch(ByteRange range) const override {
    require_inside(*this, range);
    if (end_of(range) <= head_size()) return nullptr;
    if (range_ignored_) {
      spool();
      return nullptr;
    }
    auto pieces = std::make_shared<std::vector<PiecePtr>>();
    for (std::uint64_t at = range.offset; at < end_of(range); at = end_of(pieces->back()->range)) {
      pieces->push_back(piece_at(at, end_of(range)));
    }
    return pieces;
  }

 private:
  std::uint64_t head_size() const {
    const std::lock_guard lock(mutex_);
    return head_.size();
  }

  bool copy_from_head(std::uint64_t offset, std::span<std::byte> out) const {
    const std::lock_guard lock(mutex_);
    if (offset + out.size() > head_.size()) return false;
    std::memcpy(out.data(), head_.data() + offset, out.size());
    return true;
  }

  // Makes the kept start of the file cover `range`, if that lies near enough.
  void grow_head(ByteRange range) const {
    const std::lock_guard one_at_a_time(growth_mutex_);
    const std::uint64_t kept = head_size();
    if (end_of(range) <= kept || end_of(range) > kMaxKeptBytes) return;
    // Without Range every step starts over, so steps double, and what is skipped arrives anyway.
    const std::uint64_t step = std::max(kMinHeaderStepBytes, range_ignored_ ? kept : 0);
    if (!range_ignored_ && range.offset > kept + step) return;
    const ByteRange more{kept, std::min(size_, std::max(end_of(range), kept + step)) - kept};
    const Piece piece{more, Download(*server_->client, route_, {.range = more})};
    const std::string& bytes = bytes_of(piece);
    const std::lock_guard lock(mutex_);
    head_ += bytes;
  }

  // The live piece that holds `offset`, or a new one that starts there and overlaps no other.
  PiecePtr piece_at(std::uint64_t offset, std::uint64_t limit) const {
    const std::lock_guard lock(mutex_);
    forget_dropped_pieces();
    auto next = pieces_.upper_bound(offset);  // the first to end after `offset`
    PiecePtr piece;
    while (next != pieces_.end() && !(piece = next->second.lock())) next = pieces_.erase(next);
    if (piece && piece->range.offset <= offset) return piece;
    if (piece) limit = std::min(limit, piece->range.offset);
    const ByteRange range{offset, std::min(limit - offset, kBulkRangeBytes)};
    piece = std::make_shared<Piece>(
        Piece{range, Download(*server_->client, route_, {.traffic = Traffic::kBulk, .range = range})});
    pieces_[end_of(range)] = piece;
    return piece;
  }

  void forget_dropped_pieces() const {
    if (pieces_.size() < next_sweep_) return;
    std::erase_if(pieces_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * pieces_.size() + kMaxBulkRequestsPerHost;
  }

  const std::string& bytes_of(const Piece& piece) const {
    const Downloaded& got = piece.download.wait();
    if (!got.ok) fail_refused(*server_, name(), got.reply);
    if (got.bytes.size() != piece.range.length) {
      fail("cannot read {}: it is shorter on the server than its listing says. Try another mirror.", name());
    }
    if (got.range_ignored) range_ignored_ = true;
    return got.bytes;
  }

  const Spool& spool() const {
    const std::lock_guard lock(mutex_);
    if (!spool_) spool_.emplace(*server_->client, route_, size_);
    return *spool_;
  }

  const std::shared_ptr<const Server> server_;
  const std::shared_ptr<Route> route_;
  const std::uint64_t size_;
  const std::string version_;
  mutable std::atomic<bool> range_ignored_;
  mutable std::mutex growth_mutex_;
  mutable std::mutex mutex_;  // for all below; never held while waiting for the network
  mutable std::string head_;
  mutable std::map<std::uint64_t, std::weak_ptr<const Piece>> pieces_;  // by where they end
  mutable std::size_t next_sweep_ = 0;
  mutable std::optional<Spool> spool_;
};

// Lets the caller's functions run on the network's thread only while the caller is still waiting.
struct CallerGate {
  std::mutex mutex;
  bool open = true;

  static void close(CallerGate* gate) {
    const std::lock_guard lock(gate->mutex);
    gate->open = false;
  }
};

DownloadPlan head_plan(const FileRequest& file, const std::shared_ptr<CallerGate>& gate) {
  // At least one byte, since the reply is also what gives the file's size.
  DownloadPlan plan{.range = {0, std::clamp<std::uint64_t>(file.head_bytes, 1, kMaxKeptBytes)},
                    .whole_file = file.head_bytes == kWholeFile};
  if (!file.header_bytes) return plan;
  plan.extend = [gate, &file](std::string_view head) {
    const std::lock_guard lock(gate->mutex);
    const std::uint64_t length = gate->open ? file.header_bytes(head) : 0;
    return length <= kMaxKeptBytes ? length : 0;
  };
  return plan;
}

}  // namespace

SourcePtr remote_file(std::shared_ptr<const Server> server, Route route, std::uint64_t size) {
  Downloaded nothing;
  route.size = size;
  return std::make_shared<RemoteFile>(std::move(server), std::make_shared<Route>(std::move(route)), size,
                                      nothing);
}

std::vector<SourcePtr> open_remote_files(const std::shared_ptr<const Server>& server,
                                         std::span<const RemoteRequest> requests) {
  const auto gate = std::make_shared<CallerGate>();
  const std::unique_ptr<CallerGate, decltype(&CallerGate::close)> closer(gate.get(), CallerGate::close);
  std::vector<std::pair<std::shared_ptr<Route>, Download>> heads;
  heads.reserve(requests.size());
  for (const RemoteRequest& request : requests) {
    const auto route = std::make_shared<Route>(request.route);
    heads.emplace_back(route, Download(*server->client, route, head_plan(request.file, gate)));
  }
  std::vector<SourcePtr> sources(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto& [route, download] = heads[i];
    Downloaded& head = download.wait();
    if (!head.ok && server->is_missing(requests[i].file.path, head.reply)) continue;
    if (!head.ok) fail_refused(*server, route->name, head.reply);
    const std::optional<std::uint64_t> size = head.file_size ? head.file_size : requests[i].listed_size;
    if (!size) {
      fail("cannot read {}: {} does not say how large it is. Download it and name the file.", route->name,
           head.reply.origin);
    }
    if (requests[i].linked_etag != nullptr) *requests[i].linked_etag = head.linked_etag;
    sources[i] = std::make_shared<RemoteFile>(server, route, *size, head);
  }
  return sources;
}

}  // namespace weigh
