#include "convert/pipeline.h"

#include <oneapi/tbb/info.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "convert/workers.h"
#include "core/error.h"
#include "core/sizes.h"
#include "decode/rows.h"
#include "decode/view_reader.h"
#include "io/byte_source.h"
#include "io/output_file.h"
#include "model/model.h"
#include "model/view.h"
#include "recipe/layout.h"
#include "rounding/importance.h"

namespace weigh {
namespace {

// Half of the memory is for reading ahead, and half for the threads.
struct Budget {
  int threads;
  std::uint64_t job_values;
  std::uint64_t ahead_bytes;
};

Budget share_memory(const RunOptions& options, std::span<const Track> tracks) {
  constexpr std::uint64_t kLargestJob = 4 * kMiB;  // one request of 16-bit values
  constexpr std::uint64_t kLeastThreadBytes = 2 * kMiB;
  const std::uint64_t half = options.memory_bytes / 2;
  const std::uint64_t wanted = options.threads > 0 ? options.threads : tbb::info::default_concurrency();
  const std::uint64_t threads = std::clamp<std::uint64_t>(half / kLeastThreadBytes, 1, wanted);
  std::size_t outputs = 0;
  for (const Track& track : tracks) {
    for (const std::vector<Destination>& of_tensor : track.destinations)
      outputs = std::max(outputs, of_tensor.size());
  }
  // At worst a value takes four bytes as fetched, as a float, and in each output.
  const std::uint64_t value_bytes = sizeof(float) * (2 + outputs);
  return {static_cast<int>(threads), std::min(kLargestJob, half / threads / value_bytes), half};
}

// The jobs that read the same rows of the source. One thread runs them all.
struct Step {
  std::vector<Job> jobs;
  std::uint64_t first_position = 0;
  std::uint64_t end_position = 0;
  std::uint64_t source_bytes = 0;
  std::vector<Lease> leases;
};
using StepPtr = std::shared_ptr<const Step>;

std::uint64_t least_progress(const Job& work) {
  std::uint64_t progress = UINT64_MAX;
  for (const Destination& destination : work.destinations)
    progress = std::min(progress, destination.file->progress());
  return progress;
}

std::uint64_t values_of(const Job& work) { return work.rows.count * row_length(work.tensor->view.shape); }

// Drops the rows at its start that no file needs any more.
void skip_finished_rows(Stretch& stretch) {
  std::uint64_t progress = least_progress(stretch.work);
  for (const Rider& rider : stretch.riders) progress = std::min(progress, least_progress(rider.work));
  RowRange& rows = stretch.work.rows;
  const std::uint64_t end = rows.first + rows.count;
  const std::uint64_t row =
      (progress - std::min(progress, stretch.position)) / row_length(stretch.work.tensor->view.shape);
  const std::uint64_t first = row >= end ? end : std::max(rows.first, job_start_before(stretch.work, row));
  rows = {first, end - first};
}

// Cuts the stretches into steps, and keeps the next ones' bytes on their way.
class StepQueue {
 public:
  StepQueue(const Model& model, std::vector<Stretch> stretches, Budget budget)
      : model_(model), stretches_(std::move(stretches)), budget_(budget) {}

  // Null at the end.
  StepPtr pop() {
    constexpr std::size_t kMostStepsAhead = 256;
    // A step may share a few rows with the next, which must be cut while those are still held.
    while (next_ < stretches_.size() &&
           (ahead_.size() < 2 || (ahead_bytes_ < budget_.ahead_bytes && ahead_.size() < kMostStepsAhead))) {
      if (stretches_[next_].work.rows.count == 0) {
        ++next_;
      } else {
        cut_step(stretches_[next_]);
      }
    }
    if (ahead_.empty()) return nullptr;
    StepPtr step = std::move(ahead_.front());
    ahead_.pop_front();
    ahead_bytes_ -= step->source_bytes;
    return step;
  }

 private:
  void cut_step(Stretch& stretch) {
    Job first = stretch.work;
    first.rows = first_job_of(first, budget_.job_values);
    stretch.work.rows = {first.rows.first + first.rows.count, stretch.work.rows.count - first.rows.count};

    Step step{{first}, stretch.position + first.rows.first * row_length(first.tensor->view.shape)};
    step.end_position = step.first_position + values_of(first);
    step.source_bytes = prefetch(first, step.leases);
    for (const Job& job : riding_jobs(stretch, first.rows, budget_.job_values)) {
      prefetch(job, step.leases);
      step.jobs.push_back(job);
    }
    ahead_bytes_ += step.source_bytes;
    ahead_.push_back(std::make_shared<const Step>(std::move(step)));
  }

  std::uint64_t prefetch(const Job& job, std::vector<Lease>& leases) const {
    std::uint64_t bytes = 0;
    for (const Piece& piece : sources_of(job.tensor->view, job.rows))
      bytes += prefetch_rows(model_, piece, leases);
    job.importance->prefetch(*job.tensor, job.rows.first, leases);
    return bytes;
  }

  const Model& model_;
  std::vector<Stretch> stretches_;  // each loses the rows that are cut from it
  const Budget budget_;
  std::size_t next_ = 0;
  std::deque<StepPtr> ahead_;
  std::uint64_t ahead_bytes_ = 0;
};

// Steps finish out of order; what a file may record is the part before the oldest unfinished one.
class Ledger {
 public:
  void start(const Step& step) {
    const std::scoped_lock lock(mutex_);
    running_.insert(step.first_position);
  }

  void finish(const Step& step) {
    {
      const std::scoped_lock lock(mutex_);
      running_.erase(step.first_position);
      for (const Job& job : step.jobs) {
        for (const Destination& destination : job.destinations) {
          std::uint64_t& end = written_ends_[destination.file];
          end = std::max(end, step.end_position);
        }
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

WorkDone run_pipeline(const Model& model, std::span<const Track> tracks, const RunOptions& options,
                      const Monitor& monitor) {
  std::vector<Stretch> stretches = plan_stretches(tracks);
  std::uint64_t all_values = 0;
  Progress progress;
  for (Stretch& stretch : stretches) {
    all_values += values_of(stretch.work);
    skip_finished_rows(stretch);
    progress.total_values += values_of(stretch.work);
  }
  const Budget budget = share_memory(options, tracks);
  StepQueue queue(model, std::move(stretches), budget);
  Ledger ledger;

  std::mutex progress_mutex;
  const auto work = [&](const Step& step) {
    for (const Job& job : step.jobs) run_job(model, job);
    ledger.finish(step);
    const std::scoped_lock lock(progress_mutex);
    progress.done_values += step.end_position - step.first_position;
    progress.read_bytes += step.source_bytes;
    monitor.report({Stage::kConverting, progress.done_values, progress.total_values, Unit::kValues,
                    progress.read_bytes});
  };
  const auto next = [&]() -> Task {
    throw_if_cancelled(options.cancel);
    throw_if_cancelled(monitor.cancel);
    const StepPtr step = queue.pop();
    if (!step) return {};
    ledger.start(*step);
    return [&work, step] { work(*step); };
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
  return {all_values, all_values - progress.total_values};
}

}  // namespace weigh
