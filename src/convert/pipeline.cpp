#include "convert/pipeline.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>

#include "codecs/codec.h"
#include "convert/importance.h"
#include "convert/rows.h"
#include "convert/view_reader.h"
#include "core/error.h"

namespace weigh {
namespace {

// A job is one request and one write. Its steps are small enough to stay in a core's own cache.
constexpr std::uint64_t kJobValues = 4 * kMiB;
constexpr std::uint64_t kStepValues = 32 * kKiB;
constexpr std::uint64_t kReadAheadBytes = 96 * kMiB;
constexpr std::size_t kReadAheadJobs = 256;

struct Job {
  std::size_t tensor = 0;
  RowRange rows;
  std::vector<Lease> leases;
  std::uint64_t source_bytes = 0;
};

// Cuts the layout into jobs, and keeps the next ones' bytes on their way.
class JobQueue {
 public:
  JobQueue(const Model& model, const Layout& layout) : model_(model), layout_(layout) {}

  // Null at the end.
  std::shared_ptr<Job> pop() {
    while (tensor_ < layout_.tensors.size() && ahead_bytes_ < kReadAheadBytes &&
           ahead_.size() < kReadAheadJobs) {
      cut_next();
    }
    if (ahead_.empty()) return nullptr;
    auto job = std::make_shared<Job>(std::move(ahead_.front()));
    ahead_.pop_front();
    ahead_bytes_ -= job->source_bytes;
    return job;
  }

 private:
  void cut_next() {
    const View& view = layout_.tensors[tensor_].view;
    if (row_ == row_count(view.shape) || row_length(view.shape) == 0) {
      ++tensor_;
      row_ = 0;
      return;
    }
    const std::uint64_t left_in_piece = rows_per_piece(view) - row_ % rows_per_piece(view);
    Job job{tensor_,
            {row_, std::clamp<std::uint64_t>(kJobValues / row_length(view.shape), 1, left_in_piece)}};
    for (const Piece& piece : sources_of(view, job.rows))
      job.source_bytes += prefetch_rows(model_, piece, job.leases);
    for (const std::size_t norm : layout_.tensors[tensor_].input_norm) {
      for (const Piece& piece : layout_.tensors[norm].view.pieces) prefetch_rows(model_, piece, job.leases);
    }
    row_ += job.rows.count;
    ahead_bytes_ += job.source_bytes;
    ahead_.push_back(std::move(job));
  }

  const Model& model_;
  const Layout& layout_;
  std::size_t tensor_ = 0;
  std::uint64_t row_ = 0;
  std::deque<Job> ahead_;
  std::uint64_t ahead_bytes_ = 0;
};

[[noreturn]] void explain_refusal(const OutputTensor& tensor, DType type, std::span<const float> values) {
  float largest = 0;
  for (const float value : values) {
    if (!std::isfinite(value)) {
      fail("tensor {} holds {}, so the model is damaged. Download or train it again.", tensor.name,
           std::isnan(value) ? "NaN" : "an infinity");
    }
    largest = std::max(largest, std::abs(value));
  }
  fail("tensor {} holds a value of magnitude {:g}, too large for {}. Use --to BF16, which holds it.",
       tensor.name, largest, dtype_name(type));
}

void run_job(const Model& model, const Layout& layout, const OutputTensor& tensor, RowRange rows,
             const StoredTensor& placed, const OutputFile& output) {
  const std::uint64_t width = row_length(tensor.view.shape);
  const std::uint64_t row_bytes = stored_bytes(placed.type, width);
  const std::uint64_t step =
      tensor.view.transposed ? rows.count : std::max<std::uint64_t>(kStepValues / width, 1);
  thread_local std::vector<float> floats;
  thread_local std::vector<std::byte> bytes;
  floats.resize(std::max<std::size_t>(floats.size(), step * width));
  bytes.resize(std::max<std::size_t>(bytes.size(), rows.count * row_bytes));
  std::vector<float> importance;
  if (is_block_quantized(placed.type)) importance = importance_from_norm(model, layout, tensor);
  for (std::size_t i = 0; !importance.empty() && i + width < step * width; ++i)
    importance.push_back(importance[i]);
  for (std::uint64_t done = 0; done < rows.count; done += step) {
    const std::uint64_t count = std::min(step, rows.count - done);
    const std::span<float> values(floats.data(), count * width);
    read_view(model, tensor.view, {rows.first + done, count}, values);
    if (!encode(placed.type, values, std::span(bytes).subspan(done * row_bytes, count * row_bytes),
                std::span(importance).first(importance.empty() ? 0 : values.size()))) {
      explain_refusal(tensor, placed.type, values);
    }
  }
  output.write(placed.offset + rows.first * row_bytes, std::span(bytes).first(rows.count * row_bytes));
}

}  // namespace

void run_recipe(const Model& model, const Recipe& recipe, std::span<const StoredTensor> placed,
                const OutputFile& output, const RunOptions& options) {
  const Layout& layout = *recipe.layout;
  for (const OutputTensor& tensor : layout.tensors) {
    for (const Piece& piece : tensor.view.pieces) require_readable(model, model.weights[piece.weight]);
  }
  JobQueue queue(model, layout);
  Progress progress{.total_values = recipe.values()};
  std::mutex progress_mutex;

  const auto next = [&](tbb::flow_control& control) {
    if (options.cancel != nullptr && *options.cancel) throw Error(ErrorKind::kCancelled, "interrupted.");
    std::shared_ptr<Job> job = queue.pop();
    if (!job) control.stop();
    return job;
  };
  const auto work = [&](const std::shared_ptr<Job>& job) {
    const OutputTensor& tensor = layout.tensors[job->tensor];
    run_job(model, layout, tensor, job->rows, placed[job->tensor], output);
    const std::scoped_lock lock(progress_mutex);
    progress.done_values += job->rows.count * row_length(tensor.view.shape);
    progress.read_bytes += job->source_bytes;
    if (options.on_progress) options.on_progress(progress);
  };

  const int threads = options.threads > 0 ? options.threads : tbb::info::default_concurrency();
  const tbb::global_control allowed(tbb::global_control::max_allowed_parallelism, threads);
  tbb::task_arena(threads).execute([&] {
    tbb::parallel_pipeline(
        threads, tbb::make_filter<void, std::shared_ptr<Job>>(tbb::filter_mode::serial_in_order, next) &
                     tbb::make_filter<std::shared_ptr<Job>, void>(tbb::filter_mode::parallel, work));
  });
}

}  // namespace weigh
