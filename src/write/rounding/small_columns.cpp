#include "write/rounding/small_columns.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/codecs/arithmetic.h"
#include "base/core/dtype.h"
#include "base/core/sizes.h"
#include "read/decode/view_reader.h"

namespace weigh {
namespace {

constexpr std::uint64_t kSampleRows = 256;
constexpr std::uint64_t kRowsPerRead = 16;
// In standard errors below the median's mean square. No column counts as small unless the smallest is beyond
// chance, even with heavy tails.
constexpr float kSmall = 2.5F;
constexpr float kBeyondChance = 12;
constexpr float kLeastShare = 0.25F;

// The last rows, since a fused matrix ends with its values or its up projection.
RowRange sample_of(const View& view) {
  const std::uint64_t count = std::min(kSampleRows, rows_per_piece(view));
  return {row_count(view.shape) - count, count};
}

std::vector<float> column_squares(const Model& model, const View& view, RowRange sample) {
  // The matrix may belong to another part of the output, which this run has not checked.
  require_readable(model, view);
  const std::uint64_t width = row_length(view.shape);
  const std::uint64_t step = prefers_long_reads(model, view) ? sample.count : kRowsPerRead;
  std::vector<float> squares(width);
  std::vector<float> rows;
  for (std::uint64_t done = 0; done < sample.count; done += step) {
    rows.resize(std::min(step, sample.count - done) * width);
    read_view(model, view, {sample.first + done, rows.size() / width}, rows);
    for (std::size_t start = 0; start < rows.size(); start += width)
      add_squares_to(std::span(rows).subspan(start, width), squares);
  }
  return squares;
}

}  // namespace

bool is_coarse(const Encoding& encoding) {
  return (encoding.method == Method::kPlain ? bits_per_value(encoding.type) : encoding.bits) < 8;
}

SmallColumns::SmallColumns(const Model& model, const Layout& layout) : model_(model), layout_(layout) {
  for (std::size_t index = 0; index < layout.tensors.size(); ++index) {
    const OutputTensor& tensor = layout.tensors[index];
    if (!tensor.input_norm.empty() && element_count(tensor.view.shape) > 0 &&
        (tensor.category == TensorCategory::kValue || tensor.category == TensorCategory::kUp))
      witnesses_.emplace(tensor.input_norm.front(), index);
  }
}

const View* SmallColumns::witness_of(const OutputTensor& tensor) const {
  const auto found =
      tensor.input_norm.empty() ? witnesses_.end() : witnesses_.find(tensor.input_norm.front());
  return found == witnesses_.end() ? nullptr : &layout_.tensors[found->second].view;
}

void SmallColumns::stress(const OutputTensor& tensor, std::span<float> importance) const {
  const View* witness = witness_of(tensor);
  if (witness == nullptr || importance.size() != row_length(witness->shape)) return;
  const RowRange sample = sample_of(*witness);
  const std::vector<float> squares = column_squares(model_, *witness, sample);
  // A damaged matrix is reported when its own turn comes.
  if (!std::ranges::all_of(squares, [](float sum) { return std::isfinite(sum); })) return;
  std::vector<float> ordered = squares;
  const auto median = ordered.begin() + std::ssize(ordered) / 2;
  std::ranges::nth_element(ordered, median);
  const float error = std::sqrt(2 / static_cast<float>(sample.count));
  if (std::ranges::min(squares) >= *median / (1 + kBeyondChance * error)) return;
  const float bound = *median / (1 + kSmall * error);
  for (std::size_t column = 0; column < squares.size(); ++column) {
    if (squares[column] >= bound) continue;
    // The importance matrices of SmolLM2 135M and 1.7B follow about this power.
    const float share = std::max(squares[column] / *median, kLeastShare);
    importance[column] /= share * share * share;
  }
}

std::vector<Piece> SmallColumns::pieces(const OutputTensor& tensor) const {
  const View* witness = witness_of(tensor);
  return witness == nullptr ? std::vector<Piece>() : sources_of(*witness, sample_of(*witness));
}

}  // namespace weigh
