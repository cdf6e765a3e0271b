#include "write/convert/pipeline.h"

#include <oneapi/tbb/info.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <ranges>
#include <set>
#include <utility>

#include "base/core/error.h"
#include "base/core/sizes.h"
#include "base/io/output_file.h"
#include "read/decode/view_reader.h"
#include "read/model/model.h"
#include "write/convert/steps.h"
#include "write/convert/workers.h"

namespace weigh {
namespace {

// Half of the memory is for reading ahead, and half for the threads.
struct Budget {
  int threads;
  StepSizes sizes;
};

Budget share_memory(const RunOptions& options, std::span<const Stretch> stretches) {
  constexpr std::uint64_t kLargestJob = 4 * kMiB;  // one request of 16-bit values
  constexpr std::uint64_t kLeastThreadBytes = 2 * kMiB;
  const std::uint64_t half = options.memory_bytes / 2;
  const std::uint64_t wanted = options.threads > 0 ? options.threads : tbb::info::default_concurrency();
  const std::uint64_t threads = std::clamp<std::uint64_t>(half / kLeastThreadBytes, 1, wanted);
  std::size_t outputs = 0;
  for (const Stretch& stretch : stretches) {
    outputs = std::max(outputs, stretch.work.destinations.size());
    for (const Rider& rider : stretch.riders) outputs = std::max(outputs, rider.work.destinations.size());
  }
  // At worst a value takes four bytes as fetched, as a float, and in each output.
  const std::uint64_t value_bytes = sizeof(float) * (2 + outputs);
  return {static_cast<int>(threads), {std::min(kLargestJob, half / threads / value_bytes), half}};
}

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
  const std::uint64_t width = row_length(stretch.work.tensor->view.shape);
  const std::uint64_t row =
      rows.first + std::min(rows.count, (progress - std::min(progress, stretch.position)) / width);
  const std::uint64_t first = row >= end ? end : std::max(rows.first, job_start_before(stretch.work, row));
  stretch.position += (first - rows.first) * width;
  rows = {first, end - first};
}

// Steps finish out of order; what a file may record is the part before the oldest unfinished one.
class Ledger {
 public:
  explicit Ledger(SourceCheck* check) : check_(check) {}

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
    if (check_ != nullptr && !ends.empty())
      check_->save(std::min(std::ranges::max(ends | std::views::values), oldest));
    for (const auto& [file, end] : ends) file->save_progress(std::min(end, oldest));
    // Waiting for the disk takes at most a twentieth of one thread's time.
    next_save_ = Clock::now() + std::max<Clock::duration>(kLeastInterval, 20 * (Clock::now() - begin));
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kLeastInterval{250};

  SourceCheck* check_;
  std::mutex mutex_;
  std::set<std::uint64_t> running_;
  std::map<OutputFile*, std::uint64_t> written_ends_;
  std::mutex save_mutex_;
  Clock::time_point next_save_ = Clock::now() + kLeastInterval;
};

// A value that cannot be written may be a byte that was changed on its way, which only the hash tells.
void run_tasks_on_sound_bytes(int threads, const std::function<Task()>& next,
                              std::span<const CheckedFile* const> checked) {
  try {
    run_tasks(threads, next);
  } catch (const UnwritableValue&) {
    for (const CheckedFile* file : checked) {
      if (file != nullptr && file->swept_bytes() > 0) file->sweep(file->size());
    }
    throw;
  }
}

}  // namespace

WorkDone run_pipeline(const Model& model, std::vector<Stretch> stretches, SourceCheck* check,
                      const RunOptions& options, const Monitor& monitor) {
  std::uint64_t all_values = 0;
  // Of this run: what an earlier one finished is left out.
  ProgressEvent progress{.stage = Stage::kConverting, .unit = Unit::kValues};
  for (Stretch& stretch : stretches) {
    all_values += values_of(stretch.work);
    skip_finished_rows(stretch);
    progress.total += values_of(stretch.work);
  }
  const Budget budget = share_memory(options, stretches);
  const std::vector<const CheckedFile*> checked =
      check == nullptr ? std::vector<const CheckedFile*>() : check->files();
  StepQueue queue(model, std::move(stretches), budget.sizes, checked);
  Ledger ledger(check);

  std::mutex progress_mutex;
  const auto work = [&](const Step& step) {
    for (const Job& job : step.jobs) run_job(model, job);
    if (step.swept_file != nullptr) step.swept_file->sweep(step.sweep_end);
    if (step.jobs.empty()) return;
    ledger.finish(step);
    const std::scoped_lock lock(progress_mutex);
    progress.done += step.end_position - step.first_position;
    progress.read_bytes += step.source_bytes;
    monitor.report(progress);
  };
  const auto next = [&]() -> Task {
    throw_if_cancelled(monitor.cancel);
    const StepPtr step = queue.pop();
    if (!step) return {};
    if (!step->jobs.empty()) ledger.start(*step);
    return [&work, step] { work(*step); };
  };
  try {
    run_tasks_on_sound_bytes(budget.threads, next, checked);
    for (const CheckedFile* file : checked) {
      if (file != nullptr) file->finish_checking();
    }
    for (const WeightFile& file : model.checkpoint.files) file.source->require_unchanged();
  } catch (const Error&) {
    // The first failure is the one to tell; the progress saved before it still holds.
    try {
      ledger.save();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
    throw;
  }
  return {all_values, all_values - progress.total};
}

}  // namespace weigh
