#include "write/rounding/predicted_error.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "base/core/sizes.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "read/decode/view_reader.h"
#include "read/model/model.h"
#include "read/model/view.h"
#include "write/rounding/importance.h"
#include "write/rounding/rounding.h"

namespace weigh {

std::vector<float> without_outliers(std::vector<float> columns) {
  constexpr float kMostOverMedian = 100;
  if (columns.empty()) return columns;
  std::vector<float> ordered = columns;
  const auto median = ordered.begin() + std::ssize(ordered) / 2;
  std::ranges::nth_element(ordered, median);
  for (float& column : columns) column = *median > 0 ? std::min(column, kMostOverMedian * *median) : column;
  return columns;
}

std::vector<RowRange> sample_rows(const View& view) {
  constexpr std::uint64_t kRuns = 16;
  constexpr std::uint64_t kRunValues = 8192;
  const std::uint64_t rows = row_count(view.shape);
  const std::uint64_t stride = ceil_div(rows, kRuns);
  const std::uint64_t length =
      std::min(stride, std::max<std::uint64_t>(kRunValues / row_length(view.shape), 4));
  std::vector<RowRange> runs;
  for (std::uint64_t first = 0; first < rows; first += stride) {
    const auto left_in = [&](std::uint64_t whole) { return whole - first % whole; };
    runs.push_back(
        {first, std::min({length, left_in(rows_per_piece(view)), left_in(rows_per_matrix(view.shape))})});
  }
  return runs;
}

double weighted_distance(std::span<const float> a, std::span<const float> b, std::span<const float> costs) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double difference = b.empty() ? a[i] : a[i] - b[i];
    sum += difference * difference * (costs.empty() ? 1 : costs[i]);
  }
  return sum;
}

// Feedback leaves each value's own rounding error, at the factor's lower costs. So it need not be run.
std::vector<double> predict_errors(const Model& model, const Importance& importance,
                                   const OutputTensor& tensor, std::span<const Encoding> encodings) {
  const std::uint64_t width = row_length(tensor.view.shape);
  std::vector<double> errors(encodings.size());
  double energy = std::numeric_limits<double>::min();
  for (const RowRange rows : sample_rows(tensor.view)) {
    std::vector<float> values(rows.count * width);
    std::vector<float> rounded(values.size());
    read_view(model, tensor.view, rows, values);
    const auto judged = [&](std::vector<float> columns) {
      return Guide(importance.has_feedback() && tensor.layer != kNoLayer
                       ? without_outliers(std::move(columns))
                       : std::move(columns));
    };
    energy +=
        weighted_distance(values, {}, judged(importance.energies(tensor, rows.first)).costs(values.size()));
    const std::vector<float> costs = importance.costs(tensor, rows.first);
    Guide guide(costs);
    Guide judge = judged(costs);
    for (std::size_t i = 0; i < encodings.size(); ++i) {
      errors[i] += round_rows(encodings[i], values, width, guide, rounded)
                       ? weighted_distance(values, rounded, judge.costs(values.size()))
                       : INFINITY;
    }
  }
  for (double& error : errors) error = std::isfinite(energy) ? error / energy : 0;
  return errors;
}

}  // namespace weigh
