#include "write/rounding/regression.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <utility>

#include "base/codecs/arithmetic.h"
#include "base/core/sizes.h"

namespace weigh {
namespace {

// Each kTileSide columns of `rows` as a strip. `column_at` gives the column for a position.
template <typename ColumnAt>
std::vector<TileRow> as_strips(std::span<const float> rows, std::size_t width, const ColumnAt& column_at) {
  const std::size_t count = rows.size() / width;
  std::vector<TileRow> strips(ceil_div(width, kTileSide) * count);
  tbb::parallel_for(std::size_t{0}, count, [&](std::size_t row) {
    for (std::size_t at = 0; at < width; ++at)
      strips[at / kTileSide * count + row][at % kTileSide] = rows[row * width + column_at(at)];
  });
  return strips;
}

}  // namespace

Regression::Regression(std::shared_ptr<const Factor> factor, std::size_t outputs)
    : factor_(std::move(factor)),
      width_(factor_->order.size()),
      outputs_(outputs),
      bands_(ceil_div(width_, kTileSide)),
      strips_(ceil_div(outputs, kTileSide)),
      sums_(bands_ * strips_) {}

void Regression::add(std::span<const float> inputs, std::span<const float> misses) {
  const std::size_t count = inputs.size() / width_;
  const auto left = as_strips(inputs, width_, [&](std::size_t at) { return factor_->order[at]; });
  const auto right = as_strips(misses, outputs_, std::identity());
  tbb::parallel_for(std::size_t{0}, bands_, [&](std::size_t band) {
    for (std::size_t strip = 0; strip < strips_; ++strip)
      add_product(left[band * count].data(), right[strip * count].data(), count, 1, tiles_of(strip)[band]);
  });
}

void Regression::solve_lower() {
  std::vector<TileRow> rows(bands_ * kTileSide);  // one band of M, by columns
  for (std::size_t band = 0; band < bands_; ++band) {
    const std::size_t start = band * kTileSide;
    const std::size_t height = std::min(kTileSide, width_ - start);
    for (std::size_t panel = 0; panel <= band; ++panel) {
      const float* entries =
          &factor_->panels[Factor::panel_start(width_, panel) + (band - panel) * kTileSide * kPanelColumns];
      for (std::size_t at = 0; at < kTileSide * kPanelColumns; ++at)
        rows[panel * kPanelColumns + at % kPanelColumns][at / kPanelColumns] =
            at < height * kPanelColumns ? entries[at] : 0;
    }
    tbb::parallel_for(std::size_t{0}, strips_, [&](std::size_t strip) {
      Tile* tiles = tiles_of(strip);
      for (std::size_t at = 0; at < start; at += kStripRows)
        add_product(rows[at].data(), tiles[at / kTileSide].front().data(), std::min(kStripRows, start - at),
                    -1, tiles[band]);
      for (std::size_t i = 0; i < height; ++i) {
        for (std::size_t j = 0; j < i; ++j) add_scaled(tiles[band][j], -rows[start + j][i], tiles[band][i]);
      }
    });
  }
}

void Regression::solve_upper(std::size_t strip) {
  Tile* tiles = tiles_of(strip);
  for (std::size_t band = bands_; band-- > 0;) {
    const std::size_t start = band * kTileSide;
    const std::size_t height = std::min(kTileSide, width_ - start);
    const float* panel = &factor_->panels[Factor::panel_start(width_, band)];
    for (std::size_t j = 0; j < height; ++j) {
      for (float& value : tiles[band][j]) value /= factor_->costs[factor_->order[start + j]];
    }
    for (std::size_t at = start + kTileSide; at < width_; at += kStripRows)
      add_product(panel + (at - start) * kPanelColumns, tiles[at / kTileSide].front().data(),
                  std::min(kStripRows, width_ - at), -1, tiles[band]);
    for (std::size_t j = height; j-- > 0;) {
      for (std::size_t i = j + 1; i < height; ++i)
        add_scaled(tiles[band][i], -panel[i * kPanelColumns + j], tiles[band][j]);
    }
  }
}

std::vector<float> Regression::solve() && {
  solve_lower();
  std::vector<float> change(outputs_ * width_);
  tbb::parallel_for(std::size_t{0}, strips_, [&](std::size_t strip) {
    solve_upper(strip);
    for (std::size_t row = strip * kTileSide; row < std::min(outputs_, (strip + 1) * kTileSide); ++row) {
      for (std::size_t at = 0; at < width_; ++at)
        change[row * width_ + factor_->order[at]] =
            tiles_of(strip)[at / kTileSide][at % kTileSide][row % kTileSide];
    }
  });
  return change;
}

}  // namespace weigh
