// The lower half of a square matrix, in tiles. Its operations use every thread of the caller's arena, and
// give the same bits with any number of them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/codecs/tile_product.h"
#include "base/core/sizes.h"

namespace weigh {

class Triangle {
 public:
  // Of zeros.
  explicit Triangle(std::size_t width)
      : width_(width), bands_(ceil_div(width, kTileSide)), tiles_(start_of(bands_)) {}

  static std::uint64_t bytes(std::size_t width) {
    return start_of(ceil_div(width, kTileSide)) * sizeof(Tile);
  }

  // `column` is at most `row`.
  float& at(std::size_t row, std::size_t column) {
    return tile(row / kTileSide, column / kTileSide)[column % kTileSide][row % kTileSide];
  }
  float at(std::size_t row, std::size_t column) const {
    return tiles_[start_of(row / kTileSide) + column / kTileSide][column % kTileSide][row % kTileSide];
  }

  // These two move many entries at once, since those that are near in the matrix are far apart in memory.
  // The kTileSide whole columns from `first` on, of the symmetric matrix whose half this is.
  std::vector<float> symmetric_columns(std::size_t first) const;
  // From the diagonal down.
  void set_column(std::size_t column, std::span<const float> values);

  // For each column before `first`, the kTileSide rows from `first` on.
  const TileRow* band(std::size_t first) const { return tile(first / kTileSide, 0).data(); }
  // The tile with that corner, of the symmetric matrix.
  Tile tile_by_rows(std::size_t top, std::size_t left) const;

  // The sum of r H r' over rows r, for the symmetric H. They come as strips that are filled up to whole
  // tiles.
  double weigh(std::span<const TileRow> strips) const;
  // Takes the entries up to the diagonal from rows of that length, the first of which is row `first`.
  void set_rows(std::size_t first, std::span<const float> rows, std::size_t length);

  // Adds a multiple of one as wide.
  void add(const Triangle& other, float multiple);
  // Adds X'X, for whole rows X.
  void add_square_of(std::span<const float> rows);
  // Becomes its Cholesky factor. False, and of no further use, unless it is positive definite.
  [[nodiscard]] bool factorize();
  // The reverse of that.
  Triangle times_transpose() const;

 private:
  // A band is kTileSide rows. Its tiles lie in a line, each by columns, so that they form one strip.
  static std::size_t start_of(std::size_t band) { return band * (band + 1) / 2; }
  Tile& tile(std::size_t band, std::size_t column) { return tiles_[start_of(band) + column]; }
  const Tile& tile(std::size_t band, std::size_t column) const { return tiles_[start_of(band) + column]; }
  void eliminate(std::size_t band, std::size_t column, std::size_t first, std::size_t end);
  bool finish_columns(std::size_t band, std::size_t first, std::size_t end);

  std::size_t width_;
  std::size_t bands_;
  Tiles tiles_;
};

}  // namespace weigh
