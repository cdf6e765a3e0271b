#include "convert/pipeline.h"

#include <oneapi/tbb/info.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <utility>

#include "convert/importance.h"
#include "convert/rows.h"
#include "convert/view_reader.h"
#include "convert/workers.h"
#include "core/error.h"
#include "core/sizes.h"
#include "io/byte_source.h"
#include "io/output_file.h"
#include "model/model.h"
#include "model/view.h"
#include "recipe/layout.h"

namespace weigh {
namespace {

using Destinations = std::vector<std::vector<Destination>>;

// Half of the memory is for reading ahead, and half for the threads.
struct Budget {
  int threads;
  std::uint64_t job_values;
  std::uint64_t ahead_bytes;
};

Budget share_memory(const RunOptions& options, std::size_t outputs) {
  constexpr std::uint64_t kLargestJob = 4 * kMiB;  // one request of 16-bit values
  constexpr std::uint64_t kLeastThreadBytes = 2 * kMiB;
  const std::uint64_t half = options.memory_bytes / 2;
  const std::uint64_t wanted = options.threads > 0 ? options.threads : tbb::info::default_concurrency();
  const std::uint64_t threads = std::clamp<std::uint64_t>(half / kLeastThreadBytes, 1, wanted);
  // At worst a value takes four bytes as fetched, as a float, and in each output.
  const std::uint64_t value_bytes = sizeof(float) * (2 + outputs);
  return {static_cast<int>(threads), std::min(kLargestJob, half / threads / value_bytes), half};
}

struct QueuedJob {
  Job job;
  std::uint64_t first_value = 0;  // in the whole layout
  std::uint64_t end_value = 0;
  std::uint64_t source_bytes = 0;
  std::vector<Lease> leases;
};
using JobPtr = std::shared_ptr<const QueuedJob>;

// For each tensor, how many values at its start no file needs any more.
std::vector<std::uint64_t> finished_values(const Layout& layout, const Destinations& destinations) {
  std::vector<std::uint64_t> needed;
  std::uint64_t start = 0;
  for (const OutputTensor& tensor : layout.tensors) {
    const std::uint64_t end = start + element_count(tensor.view.shape);
    std::uint64_t first = end;
    for (const Destination& destination : destinations[needed.size()])
      first = std::min(first, destination.file->progress());
    needed.push_back(std::max(first, start) - start);
    start = end;
  }
  return needed;
}

// Cuts the layout into jobs, and keeps the next ones' bytes on their way.
class JobQueue {
 public:
  JobQueue(const Model& model, const Layout& layout, const Importance& importance,
           const Destinations& destinations, Budget budget)
      : model_(model),
        layout_(layout),
        importance_(importance),
        destinations_(destinations),
        budget_(budget),
        skipped_(finished_values(layout, destinations)) {}

  std::uint64_t skipped_values() const {
    return std::accumulate(skipped_.begin(), skipped_.end(), std::uint64_t{0});
  }

  // Null at the end.
  JobPtr pop() {
    constexpr std::size_t kMostJobsAhead = 256;
    while (tensor_ < layout_.tensors.size() && ahead_bytes_ < budget_.ahead_bytes &&
           ahead_.size() < kMostJobsAhead) {
      cut_next();
    }
    if (ahead_.empty()) return nullptr;
    JobPtr job = std::move(ahead_.front());
    ahead_.pop_front();
    ahead_bytes_ -= job->source_bytes;
    return job;
  }

 private:
  void cut_next() {
    const OutputTensor& tensor = layout_.tensors[tensor_];
    const Shape& shape = tensor.view.shape;
    const std::uint64_t width = row_length(shape);
    row_ = width == 0 ? row_count(shape) : std::max(row_, skipped_[tensor_] / width);
    if (row_ == row_count(shape)) {
      tensor_start_ += element_count(shape);
      ++tensor_;
      row_ = 0;
      return;
    }
    const auto left_in = [&](std::uint64_t rows) { return rows - row_ % rows; };
    const std::uint64_t most =
        std::min(left_in(rows_per_piece(tensor.view)), left_in(rows_per_matrix(shape)));
    const std::uint64_t step = row_unit(importance_, destinations_[tensor_], width);
    const RowRange rows{row_, std::min(std::max(budget_.job_values / width / step * step, step), most)};
    QueuedJob queued{{&tensor, rows, destinations_[tensor_]},
                     tensor_start_ + row_ * width,
                     tensor_start_ + (row_ + rows.count) * width};
    for (const Piece& piece : sources_of(tensor.view, rows))
      queued.source_bytes += prefetch_rows(model_, piece, queued.leases);
    importance_.prefetch(tensor, row_, queued.leases);
    row_ += rows.count;
    ahead_bytes_ += queued.source_bytes;
    ahead_.push_back(std::make_shared<const QueuedJob>(std::move(queued)));
  }

  const Model& model_;
  const Layout& layout_;
  const Importance& importance_;
  const Destinations& destinations_;
  const Budget budget_;
  const std::vector<std::uint64_t> skipped_;
  std::size_t tensor_ = 0;
  std::uint64_t tensor_start_ = 0;
  std::uint64_t row_ = 0;
  std::deque<JobPtr> ahead_;
  std::uint64_t ahead_bytes_ = 0;
};

// Jobs finish out of order; what a file may record is the part before the oldest unfinished one.
class Ledger {
 public:
  void start(const QueuedJob& job) {
    const std::scoped_lock lock(mutex_);
    running_.insert(job.first_value);
  }

  void finish(const QueuedJob& job) {
    {
      const std::scoped_lock lock(mutex_);
      running_.erase(job.first_value);
      for (const Destination& destination : job.job.destinations) {
        std::uint64_t& end = written_ends_[destination.file];
        end = std::max(end, job.end_value);
      }
    }
    const std::unique_lock saving(save_mutex_, std::try_to_lock);
    if (saving && Clock::now() >= next_save_) save();
  }

  // From one thread at a time.
  void save() {
    const Clock::time_point begin = Clock::now();
    std::unique_lock lock(mutex_);
    const std::uint64_t oldest = running_.empty() ? UINT64_MAX : *running_.begin();
    const std::map<OutputFile*, std::uint64_t> ends = written_ends_;
    lock.unlock();
    for (const auto& [file, end] : ends) file->save_progress(std::min(end, oldest));
    // Waiting for the disk takes at most a twentieth of one thread's time.
    next_save_ = Clock::now() + std::max<Clock::duration>(kLeastInterval, 20 * (Clock::now() - begin));
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kLeastInterval{250};

  std::mutex mutex_;
  std::set<std::uint64_t> running_;
  std::map<OutputFile*, std::uint64_t> written_ends_;
  std::mutex save_mutex_;
  Clock::time_point next_save_ = Clock::now() + kLeastInterval;
};

}  // namespace

std::uint64_t run_pipeline(const Model& model, const Layout& layout, const Importance& importance,
                           const Destinations& destinations, const RunOptions& options) {
  std::size_t outputs = 0;
  for (const std::vector<Destination>& of_tensor : destinations)
    outputs = std::max(outputs, of_tensor.size());
  const Budget budget = share_memory(options, outputs);
  JobQueue queue(model, layout, importance, destinations, budget);
  Ledger ledger;
  Progress progress;
  for (const OutputTensor& tensor : layout.tensors) progress.total_values += element_count(tensor.view.shape);
  progress.total_values -= queue.skipped_values();
  std::mutex progress_mutex;

  const auto work = [&](const QueuedJob& job) {
    run_job(model, importance, job.job);
    ledger.finish(job);
    const std::scoped_lock lock(progress_mutex);
    progress.done_values += job.end_value - job.first_value;
    progress.read_bytes += job.source_bytes;
    if (options.on_progress) options.on_progress(progress);
  };
  const auto next = [&]() -> Task {
    throw_if_cancelled(options.cancel);
    const JobPtr job = queue.pop();
    if (!job) return {};
    ledger.start(*job);
    return [&work, job] { work(*job); };
  };
  try {
    run_tasks(budget.threads, next);
  } catch (const Error&) {
    // The first failure is the one to tell; the progress saved before it still holds.
    try {
      ledger.save();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
    throw;
  }
  return queue.skipped_values();
}

}  // namespace weigh
