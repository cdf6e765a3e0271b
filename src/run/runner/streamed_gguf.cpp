#include "run/runner/streamed_gguf.h"

#include <algorithm>
#include <deque>
#include <fstream>
#include <future>
#include <mutex>
#include <random>
#include <utility>

#include "base/cache/kinds.h"
#include "base/core/sizes.h"
#include "base/io/checked_file.h"
#include "base/io/output_file.h"
#include "read/decode/rows.h"
#include "write/convert/job.h"
#include "write/convert/schedule.h"

namespace weigh {
namespace {

constexpr std::uint64_t kJobValues = 4 * kMiB;
constexpr std::size_t kJobsAhead = 6;

struct HeldRange {
  ByteRange range;
  std::mutex mutex;
  std::fstream file;  // without a name, so that nothing outlives a killed run
};

class StreamedGguf final : public ByteSource {
 public:
  StreamedGguf(const Model& model, Output output, Monitor monitor)
      : model_(model),
        output_(std::move(output)),
        importance_(model_, *output_.recipe.layout, std::nullopt),
        monitor_(std::move(monitor)) {}

  const std::string& name() const override { return file().path; }
  std::uint64_t size() const override { return file().bytes; }
  bool is_remote() const override { return false; }
  void require_unchanged() const override {
    for (const WeightFile& weights : model_.checkpoint.files) weights.source->require_unchanged();
  }

  void read(std::uint64_t offset, std::span<std::byte> out) const override {
    const ByteRange range{offset, out.size()};
    require_inside(*this, range);
    if (const std::shared_ptr<HeldRange> held = holder_of(range)) return read_held(*held, offset, out);
    std::ranges::fill(out, std::byte{0});
    convert(range, [&](std::uint64_t at, std::span<const std::byte> bytes) {
      std::ranges::copy(bytes, out.subspan(at - offset).begin());
    });
  }

  Lease prefetch(ByteRange range) const override {
    if (std::shared_ptr<HeldRange> held = holder_of(range)) return held;
    auto held = std::make_shared<HeldRange>(range);
    const std::scoped_lock lock(mutex_);
    std::erase_if(held_, [](const auto& other) { return other.expired(); });
    held_.push_back(held);
    return held;
  }

 private:
  using Sink = std::function<void(std::uint64_t offset, std::span<const std::byte> bytes)>;

  const TensorFile& file() const { return output_.files.front(); }

  std::shared_ptr<HeldRange> holder_of(ByteRange range) const {
    const std::scoped_lock lock(mutex_);
    for (const std::weak_ptr<HeldRange>& weak : held_) {
      std::shared_ptr<HeldRange> held = weak.lock();
      if (held && held->range.offset <= range.offset &&
          range.offset + range.length <= held->range.offset + held->range.length)
        return held;
    }
    return nullptr;
  }

  void read_held(HeldRange& held, std::uint64_t offset, std::span<std::byte> out) const {
    const std::scoped_lock lock(held.mutex);
    const auto place = [&](std::uint64_t at) { return static_cast<std::streamoff>(at - held.range.offset); };
    const std::filesystem::path folder = cache_path(kWalkCache);
    if (!held.file.is_open()) {
      const std::filesystem::path path = folder / std::to_string(std::random_device()());
      make_folder(folder);
      std::fstream filled(path, std::ios::binary | std::ios::in | std::ios::out | std::ios::trunc);
      std::filesystem::remove(path);
      filled.seekp(place(held.range.offset + held.range.length)).put('\0');
      convert(held.range, [&](std::uint64_t at, std::span<const std::byte> bytes) {
        filled.seekp(place(at)).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
      });
      held.file = std::move(filled);
    }
    if (!held.file.seekg(place(offset)).read(reinterpret_cast<char*>(out.data()), std::ssize(out)))
      fail("cannot write in {}. Free some space, or set WEIGH_CACHE to another folder.", folder.string());
  }

  // Leaves out the padding.
  void convert(ByteRange range, const Sink& sink) const {
    const std::uint64_t end = range.offset + range.length;
    const Sink clipped = [&](std::uint64_t at, std::span<const std::byte> bytes) {
      const std::uint64_t first = std::max(at, range.offset);
      if (const std::uint64_t last = std::min(at + bytes.size(), end); first < last)
        sink(first, bytes.subspan(first - at, last - first));
    };
    clipped(0, std::as_bytes(std::span(file().header)));
    for (std::size_t i = 0; i < file().parts.size(); ++i) {
      const StoredTensor& part = file().parts[i];
      if (part.bytes == 0 || part.offset >= end || part.offset + part.bytes <= range.offset) continue;
      const std::uint64_t row_bytes = part.bytes / row_count(part.shape);
      const std::uint64_t first = (std::max(range.offset, part.offset) - part.offset) / row_bytes;
      const RowRange rows{first, ceil_div(std::min(end - part.offset, part.bytes), row_bytes) - first};
      // The caller may be a decoder itself, and each thread has only one set of their buffers.
      std::async(std::launch::async, [&] { convert_rows(i, rows, row_bytes, clipped); }).get();
    }
  }

  void convert_rows(std::size_t index, RowRange rows, std::uint64_t row_bytes, const Sink& sink) const {
    const Destination destination{.encoding = output_.recipe.encodings[index]};
    Job left{&output_.recipe.layout->tensors[index], rows, {&destination, 1}, &importance_};
    std::deque<std::pair<Job, std::vector<Lease>>> ahead;
    while (left.rows.count > 0 || !ahead.empty()) {
      throw_if_cancelled(monitor_.cancel);
      if (left.rows.count > 0 && ahead.size() < kJobsAhead) {
        auto& [job, leases] = ahead.emplace_back(left, std::vector<Lease>());
        job.rows = first_job_of(left, kJobValues);
        left.rows = {left.rows.first + job.rows.count, left.rows.count - job.rows.count};
        for (const Piece& piece : sources_of(job.tensor->view, job.rows))
          prefetch_rows(model_, piece, leases);
        continue;
      }
      const Job& job = ahead.front().first;
      sink(file().parts[index].offset + job.rows.first * row_bytes, plain_bytes_of(model_, job));
      ahead.pop_front();
    }
  }

  const Model& model_;
  Output output_;
  Importance importance_;
  Monitor monitor_;
  mutable std::mutex mutex_;
  mutable std::vector<std::weak_ptr<HeldRange>> held_;
};

// Slices are read in another order than a hash needs, and nothing unchecked may enter the cache.
void check_hashes(const Model& model, const Monitor& monitor) {
  constexpr std::uint64_t kStepBytes = 32 * kMiB;
  std::vector<const CheckedFile*> files;
  std::uint64_t total = 0;
  for (const WeightFile& file : model.checkpoint.files) {
    const CheckedFile* checked = as_checkable(*file.source);
    if (checked == nullptr) continue;
    checked->start_checking();
    files.push_back(checked);
    total += checked->size() - checked->swept_bytes();
  }
  if (total > 0) monitor.announce(Stage::kDownloading, "checking the source against its hashes", 0, total);
  std::uint64_t done = 0;
  const auto check = [&](const CheckedFile& file) {
    Lease ahead;
    for (std::uint64_t start = file.swept_bytes(); start < file.size(); start = file.swept_bytes()) {
      throw_if_cancelled(monitor.cancel);
      ahead = file.prefetch({start, std::min(2 * kStepBytes, file.size() - start)});
      file.sweep(std::min(start + kStepBytes, file.size()));
      done += file.swept_bytes() - start;
      monitor.advance(Stage::kDownloading, std::min(done, total), total, done);
    }
    file.finish_checking();
  };
  for (const CheckedFile* file : files) {
    try {
      check(*file);
    } catch (const DamagedDownload&) {
      monitor.announce(Stage::kWaiting, file->name() + " arrived damaged; fetching it again.");
      file->restart_checking();
      check(*file);
    }
  }
}

}  // namespace

SourcePtr stream_gguf(const Model& model, Output output, const Monitor& monitor) {
  check_hashes(model, monitor);
  return std::make_shared<StreamedGguf>(model, std::move(output), monitor);
}

}  // namespace weigh
