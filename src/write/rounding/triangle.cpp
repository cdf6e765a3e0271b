#include "write/rounding/triangle.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/codecs/arithmetic.h"

namespace weigh {
namespace {

// So many bands are worked on together, to read each strip from memory that much less often.
constexpr std::size_t kGroupBands = 8;
constexpr std::size_t kStripTiles = kStripRows / kTileSide;

}  // namespace

std::vector<float> Triangle::symmetric_columns(std::size_t first) const {
  const std::size_t count = std::min(kTileSide, width_ - first);
  std::vector<float> columns(count * width_);
  for (std::size_t top = 0; top < width_; top += kTileSide) {
    for (std::size_t column = first; column < first + count; ++column) {
      for (std::size_t row = top; row < std::min(width_, top + kTileSide); ++row)
        columns[(column - first) * width_ + row] = at(std::max(row, column), std::min(row, column));
    }
  }
  return columns;
}

void Triangle::set_column(std::size_t column, std::span<const float> values) {
  for (std::size_t row = column, end = 0; row < width_; row = end) {
    end = std::min<std::size_t>(width_, round_up(row + 1, kTileSide));
    std::copy_n(&values[row - column], end - row, &at(row, column));
  }
}

void Triangle::add(const Triangle& other, float multiple) {
  for (std::size_t i = 0; i < tiles_.size(); ++i) {
    for (std::size_t row = 0; row < kTileSide; ++row)
      add_scaled(other.tiles_[i][row], multiple, tiles_[i][row]);
  }
}

Tile Triangle::tile_by_rows(std::size_t top, std::size_t left) const {
  const Tile& by_columns = tile(top / kTileSide, left / kTileSide);
  Tile result = transposed(by_columns);
  for (std::size_t row = 0; row < kTileSide && top == left; ++row)
    std::copy(&by_columns[row][row], by_columns[row].end(), &result[row][row]);
  return result;
}

double Triangle::weigh(std::span<const TileRow> strips) const {
  std::vector<double> sums(bands_);
  tbb::parallel_for(std::size_t{0}, bands_, [&](std::size_t number) {
    const std::size_t first = number * kTileSide;
    const Tile diagonal = tile_by_rows(first, first);
    for (std::size_t start = 0; start < strips.size(); start += bands_ * kTileSide) {
      Tile weighed{};
      add_product(band(first)->data(), strips[start].data(), first, 2, weighed);
      add_product(diagonal.front().data(), strips[start + first].data(), kTileSide, 1, weighed);
      for (std::size_t i = 0; i < kTileSide; ++i)
        sums[number] +=
            std::inner_product(weighed[i].begin(), weighed[i].end(), strips[start + first + i].begin(), 0.0);
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void Triangle::set_rows(std::size_t first, std::span<const float> rows, std::size_t length) {
  const std::size_t end = first + rows.size() / length;
  tbb::parallel_for<std::size_t>(0, ceil_div(end, kTileSide), [&](std::size_t number) {
    const std::size_t left = number * kTileSide;
    for (std::size_t row = std::max(first, left); row < end; ++row) {
      for (std::size_t column = left; column < std::min(row + 1, left + kTileSide); ++column)
        at(row, column) = rows[(row - first) * length + column];
    }
  });
}

void Triangle::add_square_of(std::span<const float> rows) {
  const std::size_t count = rows.size() / width_;
  const std::size_t groups = ceil_div(bands_, kGroupBands);
  TileRows strips(bands_ * std::min(count, kStripRows));
  for (std::size_t first = 0; first < count; first += kStripRows) {
    const std::size_t height = std::min(kStripRows, count - first);
    tbb::parallel_for(std::size_t{0}, bands_, [&](std::size_t band) {
      const std::size_t start = band * kTileSide;
      for (std::size_t row = 0; row < height; ++row) {
        TileRow& packed = strips[band * height + row] = {};
        std::copy_n(&rows[(first + row) * width_ + start], std::min(kTileSide, width_ - start),
                    packed.begin());
      }
    });
    tbb::parallel_for(std::size_t{0}, groups * groups, [&](std::size_t square) {
      const std::size_t top = square / groups * kGroupBands;
      const std::size_t left = square % groups * kGroupBands;
      for (std::size_t band = top; band < std::min(bands_, top + kGroupBands); ++band) {
        for (std::size_t column = left; column < std::min(band + 1, left + kGroupBands); ++column)
          add_product(strips[column * height].data(), strips[band * height].data(), height, 1,
                      tile(band, column));
      }
    });
  }
}

// Takes what the finished columns of tiles from `first` to `end` explain from one tile.
void Triangle::eliminate(std::size_t band, std::size_t column, std::size_t first, std::size_t end) {
  add_product(tile(column, first).front().data(), tile(band, first).front().data(), (end - first) * kTileSide,
              -1, tile(band, column));
}

bool Triangle::finish_columns(std::size_t band, std::size_t first, std::size_t end) {
  for (std::size_t column = first; column < std::min(end, band + 1); ++column) {
    eliminate(band, column, first, column);
    Tile& own = tile(band, column);
    const Tile& diagonal = tile(column, column);
    for (std::size_t j = 0; j < kTileSide; ++j) {
      TileRow rest = own[j];
      for (std::size_t k = 0; k < j; ++k) {
        for (std::size_t i = 0; i < kTileSide; ++i) rest[i] -= diagonal[k][j] * own[k][i];
      }
      const float pivot = band == column ? std::sqrt(rest[j]) : diagonal[j][j];
      if (!(pivot > 0)) return false;
      for (std::size_t i = 0; i < kTileSide; ++i) own[j][i] = rest[i] / pivot;
    }
  }
  return true;
}

Triangle Triangle::times_transpose() const {
  Triangle product(width_);
  tbb::parallel_for<std::size_t>(0, ceil_div(bands_, kGroupBands), [&](std::size_t group) {
    const std::size_t first = group * kGroupBands;
    const std::size_t end = std::min(bands_, first + kGroupBands);
    for (std::size_t done = 0; done < end; done += kStripTiles) {
      for (std::size_t band = first; band < bands_; ++band) {
        for (std::size_t column = std::max(first, done); column < std::min(end, band + 1); ++column)
          add_product(tile(column, done).front().data(), tile(band, done).front().data(),
                      std::min(kStripTiles, column + 1 - done) * kTileSide, 1, product.tile(band, column));
      }
    }
  });
  return product;
}

bool Triangle::factorize() {
  for (std::size_t padding = width_; padding < bands_ * kTileSide; ++padding) at(padding, padding) = 1;
  for (std::size_t first = 0; first < bands_; first += kGroupBands) {
    const std::size_t end = std::min(bands_, first + kGroupBands);
    tbb::parallel_for(first, bands_, [&](std::size_t band) {
      for (std::size_t done = 0; done < first; done += kStripTiles) {
        for (std::size_t column = first; column < std::min(end, band + 1); ++column)
          eliminate(band, column, done, std::min(first, done + kStripTiles));
      }
    });
    for (std::size_t band = first; band < end; ++band) {
      if (!finish_columns(band, first, end)) return false;
    }
    tbb::parallel_for(end, bands_, [&](std::size_t band) { finish_columns(band, first, end); });
  }
  return true;
}

}  // namespace weigh
