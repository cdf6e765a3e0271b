#include "convert/view_reader.h"

#include <algorithm>

#include "convert/rows.h"

namespace weigh {
namespace {

const Piece& piece_at(const View& view, RowRange rows) {
  return view.pieces[rows.first / rows_per_piece(view)];
}

// For each of `rows`, the row of its piece (the column, if transposed) that it comes from.
std::vector<std::uint64_t> origins(const View& view, RowRange rows) {
  const std::uint64_t first = rows.first % rows_per_piece(view);
  std::vector<std::uint64_t> indices(rows.count);
  for (std::uint64_t i = 0; i < rows.count; ++i) {
    indices[i] = view.row_order.empty() ? first + i : view.row_order[first + i];
  }
  return indices;
}

// Joins indices into runs; one that starts at most `gap` rows after the last continues it.
std::vector<Piece> runs_of(const Piece& piece, const std::vector<std::uint64_t>& indices, std::uint64_t gap) {
  std::vector<Piece> runs;
  for (const std::uint64_t index : indices) {
    const std::uint64_t row = piece.first_row + index;
    const std::uint64_t end = runs.empty() ? 0 : runs.back().first_row + runs.back().rows;
    if (runs.empty() || row < end || row > end + gap) runs.push_back({piece.weight, row, 0});
    runs.back().rows = row + 1 - runs.back().first_row;
  }
  return runs;
}

void read_straight(const Model& model, const Piece& piece, const std::vector<std::uint64_t>& indices,
                   std::span<float> out) {
  const std::uint64_t width = out.size() / indices.size();
  for (const Piece& run : runs_of(piece, indices, 0)) {
    read_rows(model, run, out.first(run.rows * width));
    out = out.subspan(run.rows * width);
  }
}

void read_transposed(const Model& model, const Piece& piece, const std::vector<std::uint64_t>& columns,
                     std::span<float> out) {
  // A strip this high fills whole cache lines of the result.
  constexpr std::uint64_t kStripRows = 16;
  const std::uint64_t width = row_length(model.weights[piece.weight].shape);
  std::vector<float> strip(kStripRows * width);
  for (std::uint64_t top = 0; top < piece.rows; top += kStripRows) {
    const std::uint64_t height = std::min(kStripRows, piece.rows - top);
    read_rows(model, {piece.weight, piece.first_row + top, height}, std::span(strip).first(height * width));
    for (std::size_t i = 0; i < columns.size(); ++i) {
      for (std::uint64_t row = 0; row < height; ++row)
        out[i * piece.rows + top + row] = strip[row * width + columns[i]];
    }
  }
}

}  // namespace

std::uint64_t rows_per_piece(const View& view) {
  return row_count(view.shape) / std::max<std::size_t>(view.pieces.size(), 1);
}

std::vector<Piece> sources_of(const View& view, RowRange rows) {
  if (view.pieces.empty()) return {};
  const Piece& piece = piece_at(view, rows);
  if (view.transposed) return {piece};
  std::vector<std::uint64_t> indices = origins(view, rows);
  std::ranges::sort(indices);
  // Fetching every other row costs less than a request for each.
  return runs_of(piece, indices, 1);
}

void read_view(const Model& model, const View& view, RowRange rows, std::span<float> out) {
  const std::uint64_t width = row_length(view.shape);
  if (view.pieces.empty()) {
    std::ranges::copy(std::span(view.constants).subspan(rows.first * width, out.size()), out.begin());
    return;
  }
  const Piece& piece = piece_at(view, rows);
  const auto read = view.transposed ? read_transposed : read_straight;
  if (view.column_order.empty()) {
    read(model, piece, origins(view, rows), out);
  } else {
    const std::uint64_t source_width =
        view.transposed ? piece.rows : row_length(model.weights[piece.weight].shape);
    std::vector<float> unordered(rows.count * source_width);
    read(model, piece, origins(view, rows), unordered);
    for (std::uint64_t row = 0; row < rows.count; ++row) {
      for (std::uint64_t column = 0; column < width; ++column) {
        out[row * width + column] = unordered[row * source_width + view.column_order[column]];
      }
    }
  }
  if (view.map != nullptr) std::ranges::transform(out, out.begin(), view.map);
}

}  // namespace weigh
