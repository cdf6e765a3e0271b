#include "read/decode/batches.h"

#include <algorithm>
#include <deque>

#include "base/core/error.h"
#include "read/decode/rows.h"
#include "read/decode/view_reader.h"

namespace weigh {
namespace {

constexpr std::uint64_t kBatchValues = 1 << 20;
constexpr std::uint64_t kMaxRowValues = 64 << 20;
constexpr std::uint64_t kBytesAhead = 64 * kMiB;
constexpr std::size_t kBatchesAhead = 256;

struct Batch {
  std::size_t group = 0;
  RowRange rows;
  std::uint64_t bytes = 0;
  std::vector<Lease> leases;
};

const Shape& shape_of(const ViewGroup& group) { return group.front().view.shape; }

// Ends where a piece of any of the tensors does, and starts fetching.
Batch start_batch(const ViewGroup& group, std::size_t index, std::uint64_t first_row) {
  Batch batch{index, {first_row, ceil_div(kBatchValues, row_length(shape_of(group)))}};
  for (const ModelView& tensor : group) {
    const std::uint64_t piece_rows = rows_per_piece(tensor.view);
    batch.rows.count = std::min(batch.rows.count, piece_rows - first_row % piece_rows);
  }
  for (const ModelView& tensor : group) {
    for (const Piece& piece : sources_of(tensor.view, batch.rows))
      batch.bytes += prefetch_rows(*tensor.model, piece, batch.leases);
  }
  return batch;
}

}  // namespace

ModelView whole_weight(const Model& model, std::uint32_t index) {
  return {&model, whole_view(model.weights[index], index)};
}

std::string reason_undecodable(const ModelView& tensor) {
  if (tensor.model->checkpoint.files.empty()) return "there are no weight files";
  if (row_length(tensor.view.shape) > kMaxRowValues) return "its rows are too long to hold in memory";
  try {
    require_readable(*tensor.model, tensor.view);
  } catch (const Error& error) {
    // The advice after the first sentence is for those who convert.
    const std::string_view message = error.what();
    return std::string(message.substr(0, message.rfind(". ")));
  }
  return {};
}

void for_each_batch(
    std::span<const ViewGroup> groups, const Monitor& monitor,
    const std::function<void(std::size_t group, std::span<const std::vector<float>>)>& visit) {
  std::uint64_t total_values = 0;
  for (const ViewGroup& group : groups) total_values += element_count(shape_of(group));
  std::uint64_t done_values = 0;
  std::uint64_t started_bytes = 0;
  std::uint64_t done_bytes = 0;
  std::deque<Batch> ahead;
  std::vector<std::vector<float>> values;
  const auto finish_oldest = [&] {
    const Batch& batch = ahead.front();
    const ViewGroup& group = groups[batch.group];
    values.resize(group.size());
    for (std::size_t i = 0; i < group.size(); ++i) {
      values[i].resize(batch.rows.count * row_length(shape_of(group)));
      read_view(*group[i].model, group[i].view, batch.rows, values[i]);
    }
    visit(batch.group, values);
    done_values += values.front().size();
    done_bytes += batch.bytes;
    monitor.advance(Stage::kReading, done_values, total_values, done_bytes);
    ahead.pop_front();
  };
  for (std::size_t index = 0; index < groups.size(); ++index) {
    const Shape& shape = shape_of(groups[index]);
    for (std::uint64_t row = 0; row_length(shape) > 0 && row < row_count(shape);) {
      ahead.push_back(start_batch(groups[index], index, row));
      row += ahead.back().rows.count;
      started_bytes += ahead.back().bytes;
      while (ahead.size() > kBatchesAhead || started_bytes - done_bytes > kBytesAhead) finish_oldest();
    }
  }
  while (!ahead.empty()) finish_oldest();
}

}  // namespace weigh
