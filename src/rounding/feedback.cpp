#include "rounding/feedback.h"

#include <algorithm>
#include <span>
#include <vector>

#include "codecs/arithmetic.h"
#include "codecs/lattice.h"
#include "codecs/tile_product.h"
#include "core/sizes.h"
#include "rounding/covariance.h"
#include "rounding/transposed.h"

namespace weigh {
namespace {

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

  // For each column of a panel, what the errors from position `first` on ask of each row.
  void weigh_into(const float* weights, std::size_t first, std::span<float> shifts) {
    std::ranges::fill(tiles_, Tile{});
    for (std::size_t at = first; at < width_; at += kStripRows) {
      for (std::size_t strip = 0; strip < tiles_.size(); ++strip)
        add_product(weights + (at - first) * kPanelColumns, strips_[strip * width_ + at].data(),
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
  std::vector<Tile> tiles_;
  std::vector<TileRow> strips_;
};

}  // namespace

void round_with_feedback(std::span<const float> values, const Factor& factor, Lattice& lattice) {
  const std::size_t width = factor.order.size();
  const std::size_t rows = values.size() / width;
  const std::vector<float> columns = transposed(values, rows);
  const std::vector<float> scales = transposed<float>(lattice.scales, rows);
  const std::vector<float> offsets = transposed<float>(lattice.offsets, rows);
  const LevelFinder nearest(lattice.levels);
  std::vector<std::uint8_t> codes(values.size());
  PastErrors past(width, rows);
  std::vector<float> errors(kPanelColumns * rows);  // of one panel
  std::vector<float> shifts(kPanelColumns * rows);

  for (std::size_t panel = ceil_div(width, kPanelColumns); panel-- > 0;) {
    const std::size_t start = panel * kPanelColumns;
    const std::size_t end = std::min(width, start + kPanelColumns);
    const float* weights = &factor.panels[Factor::panel_start(width, panel)];
    if (end < width) past.weigh_into(weights + kPanelColumns * kPanelColumns, end, shifts);
    for (std::size_t position = end; position-- > start;) {
      const std::span shift(&shifts[(position - start) * rows], rows);
      for (std::size_t done = position + 1; done < end; ++done)
        add_scaled({&errors[(done - start) * rows], rows},
                   weights[(done - start) * kPanelColumns + position - start], shift);
      const float* column = &columns[factor.order[position] * rows];
      const float* scale = &scales[factor.order[position] / lattice.group * rows];
      const float* offset = &offsets[factor.order[position] / lattice.group * rows];
      std::uint8_t* code = &codes[factor.order[position] * rows];
      float* error = &errors[(position - start) * rows];
      for (std::size_t row = 0; row < rows; ++row) {
        const std::uint8_t chosen = nearest((column[row] + shift[row] - offset[row]) / scale[row]);
        error[row] = column[row] - (scale[row] * lattice.levels[chosen] + offset[row]);
        code[row] = chosen;
      }
      past.keep(position, error);
    }
  }
  lattice.codes = transposed<std::uint8_t>(codes, width);
}

}  // namespace weigh
