// Finds the change to a matrix that best makes up for what its outputs miss, by damped least squares.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/codecs/tile_product.h"
#include "write/rounding/covariance.h"

namespace weigh {

// Uses every thread of the caller's arena, and gives the same bits with any number of them.
class Regression {
 public:
  // `factor` is that of all the inputs that will be added, or of some much like them.
  Regression(std::shared_ptr<const Factor> factor, std::size_t outputs);

  // A row of each for every token.
  void add(std::span<const float> inputs, std::span<const float> misses);
  // A row for each output.
  std::vector<float> solve() &&;

 private:
  void solve_lower();
  void solve_upper(std::size_t strip);
  // Of kTileSide outputs, for each position of the factor's order.
  Tile* tiles_of(std::size_t strip) { return &sums_[strip * bands_]; }

  std::shared_ptr<const Factor> factor_;
  std::size_t width_;
  std::size_t outputs_;
  std::size_t bands_;
  std::size_t strips_;
  std::vector<Tile> sums_;
};

}  // namespace weigh
