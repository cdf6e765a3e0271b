// Cuts the stretches of a run into steps for its threads, and keeps the next ones' bytes on their way.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "base/io/checked_file.h"
#include "write/convert/schedule.h"

namespace weigh {

// The jobs that read the same rows of the source. One thread runs them all.
struct Step {
  std::vector<Job> jobs;  // none in a step that only hashes bytes which no output needs
  std::uint64_t first_position = 0;
  std::uint64_t end_position = 0;
  std::uint64_t source_bytes = 0;
  std::vector<Lease> leases;
  const CheckedFile* swept_file = nullptr;  // to hash up to `sweep_end`, while its bytes are held
  std::uint64_t sweep_end = 0;
};
using StepPtr = std::shared_ptr<const Step>;

struct StepSizes {
  std::uint64_t job_values;
  std::uint64_t ahead_bytes;
};

class StepQueue {
 public:
  // `checked` is empty, or SourceCheck::files for stretches in the source's order.
  StepQueue(const Model& model, std::vector<Stretch> stretches, StepSizes sizes,
            std::vector<const CheckedFile*> checked);

  // Null at the end.
  StepPtr pop();

 private:
  bool cut_next();
  bool cut_gap(Place next);
  void cut_step(Stretch& stretch);
  void add_sweep(Step& step, std::uint32_t file, std::uint64_t end);
  std::uint64_t prefetch(const Job& job, std::vector<Lease>& leases) const;
  void push(Step step);

  const Model& model_;
  std::vector<Stretch> stretches_;  // each loses the rows that are cut from it
  const StepSizes sizes_;
  const std::vector<const CheckedFile*> checked_;
  std::vector<std::uint64_t> sweep_ends_;  // of the steps so far, in each checked file
  std::uint32_t sweeping_ = 0;             // the files before it have all their steps
  std::size_t next_ = 0;
  std::deque<StepPtr> ahead_;
  std::uint64_t ahead_bytes_ = 0;
};

}  // namespace weigh
