// What error feedback keeps of the columns that it has rounded.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/codecs/tile_product.h"
#include "base/core/sizes.h"
#include "write/rounding/hessian.h"

namespace weigh {

// The errors made so far, by position in the order, as one strip for each kTileSide rows of the matrix.
class PastErrors {
 public:
  PastErrors(std::size_t width, std::size_t rows)
      : width_(width), rows_(rows), tiles_(ceil_div(rows, kTileSide)), strips_(tiles_.size() * width) {}

  void keep(std::size_t position, const float* errors) {
    for (std::size_t row = 0; row < rows_; row += kTileSide)
      std::copy_n(errors + row, std::min(kTileSide, rows_ - row),
                  strips_[row / kTileSide * width_ + position].begin());
  }

  // For each column of a panel, what the errors of all later panels ask of each row.
  void weigh_into(const Factor& factor, std::size_t panel, std::span<float> shifts) {
    const std::size_t start = panel * kPanelColumns;
    const float* weights = &factor.panels[Factor::panel_start(width_, panel)];
    std::ranges::fill(tiles_, Tile{});
    for (std::size_t at = start + kPanelColumns; at < width_; at += kStripRows) {
      for (std::size_t strip = 0; strip < tiles_.size(); ++strip)
        add_product(weights + (at - start) * kPanelColumns, strips_[strip * width_ + at].data(),
                    std::min(kStripRows, width_ - at), 1, tiles_[strip]);
    }
    for (std::size_t column = 0; column < kPanelColumns; ++column) {
      for (std::size_t row = 0; row < rows_; row += kTileSide)
        std::copy_n(tiles_[row / kTileSide][column].begin(), std::min(kTileSide, rows_ - row),
                    &shifts[column * rows_ + row]);
    }
  }

 private:
  std::size_t width_;
  std::size_t rows_;
  Tiles tiles_;
  TileRows strips_;
};

}  // namespace weigh
