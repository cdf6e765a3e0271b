// Computes the rows of a View.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "read/model/model.h"
#include "read/model/view.h"

namespace weigh {

// Rows of a view that all come from one of its pieces.
struct RowRange {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

std::uint64_t rows_per_piece(const View& view);
// The rows of each matrix in a stack of them.
std::uint64_t rows_per_matrix(const Shape& shape);

// The source rows behind `rows`, in as few pieces as possible.
std::vector<Piece> sources_of(const View& view, RowRange rows);

// Throws unless read_view can decode each of its pieces.
void require_readable(const Model& model, const View& view);

// True if each call of read_view has a high fixed cost: a transposed view reads its whole piece.
bool prefers_long_reads(const Model& model, const View& view);

// `out` holds exactly those rows.
void read_view(const Model& model, const View& view, RowRange rows, std::span<float> out);

}  // namespace weigh
