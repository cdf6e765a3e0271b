// How a tensor of another format is drawn from a model's weights. A description only: nothing is read.
#pragma once

#include <cstdint>
#include <vector>

#include "base/core/sizes.h"

namespace weigh {

// Consecutive rows of one weight, which is seen as a matrix whatever its rank.
struct Piece {
  std::uint32_t weight = 0;  // index into Model::weights
  std::uint64_t first_row = 0;
  std::uint64_t rows = 0;
};

// The pieces are stacked, and each gives an equal share of the rows. The steps below apply to each piece,
// in this order.
struct View {
  Shape shape;  // of the result
  std::vector<Piece> pieces;
  bool transposed = false;
  std::vector<std::uint32_t> row_order;     // the source of each row; empty keeps them all, in place
  std::vector<std::uint32_t> column_order;  // likewise
  float (*map)(float) = nullptr;

  std::vector<float> constants;  // the values themselves, for a tensor that no weight holds
  // Each may be empty. They multiply a value's distance from the origin.
  std::vector<float> row_scales;
  std::vector<float> column_scales;
  float scale_origin = 0;
  bool is_recut = false;  // its one piece has the same values in rows of another length; for small tensors
  // Optional, for one that is recut: its first value's place in the piece, and the step along each axis.
  // The outermost axis must be the piece's own.
  std::uint64_t offset = 0;
  Shape strides;

  bool is_scaled() const { return !row_scales.empty() || !column_scales.empty(); }
  bool changes_values() const {
    return transposed || !row_order.empty() || !column_order.empty() || map != nullptr || is_scaled() ||
           is_recut;
  }
};

// The steps along each axis of a tensor whose last axis is the innermost.
inline Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

// Gives a view of one piece the axis at `from` as its axis `to`.
inline void move_axis(View& view, std::ptrdiff_t from, std::ptrdiff_t to) {
  if (view.strides.empty()) view.strides = dense_strides(view.shape);
  view.is_recut = true;
  for (Shape* sizes : {&view.shape, &view.strides}) {
    const std::uint64_t moved = sizes->at(from);
    sizes->erase(sizes->begin() + from);
    sizes->insert(sizes->begin() + to, moved);
  }
}

}  // namespace weigh
