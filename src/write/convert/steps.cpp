#include "write/convert/steps.h"

#include <algorithm>
#include <utility>

#include "read/decode/rows.h"

namespace weigh {

StepQueue::StepQueue(const Model& model, std::vector<Stretch> stretches, StepSizes sizes,
                     std::vector<const CheckedFile*> checked)
    : model_(model), stretches_(std::move(stretches)), sizes_(sizes), checked_(std::move(checked)) {
  std::erase_if(stretches_, [](const Stretch& stretch) { return stretch.work.rows.count == 0; });
  for (const CheckedFile* file : checked_) sweep_ends_.push_back(file == nullptr ? 0 : file->swept_bytes());
}

StepPtr StepQueue::pop() {
  constexpr std::size_t kMostStepsAhead = 256;
  // A step may share a few rows with the next, which must be cut while those are still held.
  while ((ahead_.size() < 2 || (ahead_bytes_ < sizes_.ahead_bytes && ahead_.size() < kMostStepsAhead)) &&
         cut_next()) {
  }
  if (ahead_.empty()) return nullptr;
  StepPtr step = std::move(ahead_.front());
  ahead_.pop_front();
  ahead_bytes_ -= step->source_bytes;
  return step;
}

bool StepQueue::cut_next() {
  if (next_ == stretches_.size()) return cut_gap({static_cast<std::uint32_t>(checked_.size())});
  Stretch& stretch = stretches_[next_];
  if (!checked_.empty() && cut_gap(place_of(model_, stretch.work))) return true;
  cut_step(stretch);
  if (stretch.work.rows.count == 0) ++next_;
  return true;
}

// Makes a step of bytes before `next` that no step has swept, if there are any.
bool StepQueue::cut_gap(Place next) {
  for (; sweeping_ < checked_.size() && sweeping_ <= next.file; ++sweeping_) {
    const CheckedFile* file = checked_[sweeping_];
    const std::uint64_t start = sweep_ends_[sweeping_];
    const std::uint64_t end = file == nullptr ? 0 : sweeping_ < next.file ? file->size() : next.bytes.offset;
    if (start < end) {
      Step step{.source_bytes = std::min(end - start, 2 * sizes_.job_values)};
      add_sweep(step, sweeping_, start + step.source_bytes);
      push(std::move(step));
      return true;
    }
    if (sweeping_ == next.file) break;
  }
  return false;
}

void StepQueue::cut_step(Stretch& stretch) {
  Job first = stretch.work;
  first.rows = first_job_of(first, sizes_.job_values);
  stretch.work.rows = {first.rows.first + first.rows.count, stretch.work.rows.count - first.rows.count};

  Step step{{first}, stretch.position};
  step.end_position = stretch.position += first.rows.count * row_length(first.tensor->view.shape);
  step.source_bytes = prefetch(first, step.leases);
  for (const Job& job : riding_jobs(stretch, first.rows, sizes_.job_values)) {
    prefetch(job, step.leases);
    step.jobs.push_back(job);
  }
  if (!checked_.empty()) {
    const Place place = place_of(model_, first);
    add_sweep(step, place.file, place.bytes.offset + place.bytes.length);
  }
  push(std::move(step));
}

void StepQueue::add_sweep(Step& step, std::uint32_t file, std::uint64_t end) {
  if (checked_[file] == nullptr || end <= sweep_ends_[file]) return;
  const std::uint64_t start = std::exchange(sweep_ends_[file], end);
  step.swept_file = checked_[file];
  step.sweep_end = end;
  step.leases.push_back(checked_[file]->prefetch({start, end - start}));
}

std::uint64_t StepQueue::prefetch(const Job& job, std::vector<Lease>& leases) const {
  std::uint64_t bytes = 0;
  for (const Piece& piece : sources_of(job.tensor->view, job.rows))
    bytes += prefetch_rows(model_, piece, leases);
  job.importance->prefetch(*job.tensor, job.rows.first, leases);
  for (const Piece& piece : sample_pieces(job)) prefetch_rows(model_, piece, leases);
  return bytes;
}

void StepQueue::push(Step step) {
  ahead_bytes_ += step.source_bytes;
  ahead_.push_back(std::make_shared<const Step>(std::move(step)));
}

}  // namespace weigh
