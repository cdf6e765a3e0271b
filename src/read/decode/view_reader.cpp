#include "read/decode/view_reader.h"

#include <algorithm>
#include <utility>

#include "base/core/sizes.h"
#include "read/decode/rows.h"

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

// The runs of rows that cover `indices`. Reading every other row costs less than a read for each.
std::vector<Piece> runs_of(const Piece& piece, std::vector<std::uint64_t> indices) {
  std::ranges::sort(indices);
  std::vector<Piece> runs;
  for (const std::uint64_t index : indices) {
    const std::uint64_t row = piece.first_row + index;
    if (runs.empty() || row > runs.back().first_row + runs.back().rows + 1)
      runs.push_back({piece.weight, row, 0});
    runs.back().rows = row + 1 - runs.back().first_row;
  }
  return runs;
}

void read_straight(const Model& model, const Piece& piece, const std::vector<std::uint64_t>& indices,
                   std::span<float> out) {
  const std::uint64_t width = out.size() / indices.size();
  if (std::ranges::is_sorted(indices) && indices.back() - indices.front() + 1 == indices.size()) {
    return read_rows(model, {piece.weight, piece.first_row + indices.front(), indices.size()}, out);
  }
  std::vector<float> rows;
  for (const Piece& run : runs_of(piece, indices)) {
    rows.resize(run.rows * width);
    read_rows(model, run, rows);
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const std::uint64_t within =
          piece.first_row + indices[i] - run.first_row;  // wraps around before the run
      if (within < run.rows) std::copy_n(&rows[within * width], width, &out[i * width]);
    }
  }
}

void read_transposed(const Model& model, const Piece& piece, const std::vector<std::uint64_t>& columns,
                     std::span<float> out) {
  // A strip this high fills whole cache lines of the result.
  const std::uint64_t strip_rows = is_costly_to_start(model, model.weights[piece.weight]) ? 256 : 16;
  const std::uint64_t width = row_length(model.weights[piece.weight].shape);
  std::vector<float> strip(strip_rows * width);
  for (std::uint64_t top = 0; top < piece.rows; top += strip_rows) {
    const std::uint64_t height = std::min(strip_rows, piece.rows - top);
    read_rows(model, {piece.weight, piece.first_row + top, height}, std::span(strip).first(height * width));
    for (std::size_t i = 0; i < columns.size(); ++i) {
      for (std::uint64_t row = 0; row < height; ++row)
        out[i * piece.rows + top + row] = strip[row * width + columns[i]];
    }
  }
}

// Where each of `rows` of a recut view starts among the values of its piece.
std::vector<std::uint64_t> row_starts(const View& view, const Shape& strides, RowRange rows) {
  std::vector<std::uint64_t> starts = origins(view, rows);
  for (std::uint64_t& start : starts) {
    std::uint64_t row = std::exchange(start, view.offset);
    for (std::size_t axis = view.shape.size() - 1; axis-- > 0; row /= view.shape[axis])
      start += row % view.shape[axis] * strides[axis];
  }
  return starts;
}

Shape strides_of(const View& view) { return view.strides.empty() ? dense_strides(view.shape) : view.strides; }

// The rows of its piece that hold `rows` of a recut view.
Piece recut_source(const View& view, RowRange rows) {
  const Piece& piece = view.pieces.front();
  if (view.strides.empty()) return piece;
  // The outermost axis keeps its place, so each of its slabs is a whole number of the piece's rows.
  const std::uint64_t made = row_count(view.shape) / view.shape.front();
  const std::uint64_t stored = piece.rows / view.shape.front();
  const std::uint64_t first = rows.first / made;
  return {piece.weight, piece.first_row + first * stored,
          (ceil_div(rows.first + rows.count, made) - first) * stored};
}

void read_recut(const Model& model, const View& view, RowRange rows, std::span<float> out) {
  const Piece source = recut_source(view, rows);
  const std::uint64_t stored_width = row_length(model.weights[source.weight].shape);
  std::vector<float> all(source.rows * stored_width);
  read_rows(model, source, all);
  const std::uint64_t skipped = (source.first_row - view.pieces.front().first_row) * stored_width;
  const Shape strides = strides_of(view);
  auto value = out.begin();
  for (const std::uint64_t start : row_starts(view, strides, rows)) {
    for (std::uint64_t column = 0; column < view.shape.back(); ++column)
      *value++ = all[start + column * strides.back() - skipped];
  }
}

}  // namespace

std::uint64_t rows_per_piece(const View& view) {
  return row_count(view.shape) / std::max<std::size_t>(view.pieces.size(), 1);
}

std::uint64_t rows_per_matrix(const Shape& shape) {
  return shape.size() < 2 ? 1 : std::max<std::uint64_t>(shape[shape.size() - 2], 1);
}

std::vector<Piece> sources_of(const View& view, RowRange rows) {
  if (view.pieces.empty()) return {};
  const Piece& piece = piece_at(view, rows);
  if (view.is_recut) return {recut_source(view, rows)};
  return view.transposed ? std::vector{piece} : runs_of(piece, origins(view, rows));
}

void require_readable(const Model& model, const View& view) {
  for (const Piece& piece : view.pieces) require_readable(model, model.weights[piece.weight]);
}

bool prefers_long_reads(const Model& model, const View& view) {
  return view.transposed ||
         (!view.pieces.empty() && is_costly_to_start(model, model.weights[view.pieces.front().weight]));
}

void read_view(const Model& model, const View& view, RowRange rows, std::span<float> out) {
  const std::uint64_t width = row_length(view.shape);
  if (view.pieces.empty()) {
    std::ranges::copy(std::span(view.constants).subspan(rows.first * width, out.size()), out.begin());
    return;
  }
  const Piece& piece = piece_at(view, rows);
  const auto read = view.transposed ? read_transposed : read_straight;
  if (view.is_recut) {
    read_recut(model, view, rows, out);
  } else if (view.column_order.empty()) {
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
  for (std::uint64_t row = 0; view.is_scaled() && row < rows.count; ++row) {
    const float row_scale = view.row_scales.empty() ? 1 : view.row_scales[rows.first + row];
    for (std::uint64_t column = 0; column < width; ++column) {
      float& value = out[row * width + column];
      value = (value - view.scale_origin) * row_scale *
                  (view.column_scales.empty() ? 1 : view.column_scales[column]) +
              view.scale_origin;
    }
  }
}

}  // namespace weigh
