// The errors of some rounded rows, and how a change to them would change their cost.
#pragma once

#include <span>
#include <vector>

#include "base/codecs/tile_product.h"
#include "write/rounding/hessian.h"

namespace weigh {

// Rows come in strips of kTileSide, the last filled up with zeros. The width divides by kTileSide.
class RowErrors {
 public:
  RowErrors(std::span<const float> values, std::span<const float> rounded, const Factor& factor);

  std::size_t strips() const { return gradients_.size(); }
  const TileRow& value(std::size_t strip, std::size_t column) const {
    return values_[strip * width_ + column];
  }
  TileRow rounded(std::size_t strip, std::size_t column) const;
  void set_rounded(std::size_t strip, std::size_t column, const TileRow& rounded);
  // Of two columns' inputs.
  float hessian(std::size_t first, std::size_t second) const;

  // Finds the errors times the Hessian, for the kTileSide columns from `start` on.
  void find_gradients(std::size_t start);
  TileRow& gradient(std::size_t strip, std::size_t column) { return gradients_[strip][column % kTileSide]; }

 private:
  std::size_t width_;
  const Triangle& hessian_;
  std::vector<float> inverse_scales_;  // from the inputs that were measured to these
  TileRows values_;
  TileRows errors_;  // as the unscaled matrix would have them
  Tiles gradients_;
  Tiles below_;
};

}  // namespace weigh
