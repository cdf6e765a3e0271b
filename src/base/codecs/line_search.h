// Rounds one group of columns again, on each of the storable lines near its own, and keeps the best.
//
// A change c to the group's errors adds c H c' + 2 c g to a row's cost, where H = M D M' is the covariance
// of the group's own inputs and g comes from all of the row's errors. Each line is rounded with feedback.
#pragma once

#include <cstddef>
#include <span>

#include "base/codecs/leeway.h"
#include "base/codecs/tile_product.h"

namespace weigh {

inline constexpr std::size_t kWidestSearchedGroup = 128;

// What all rows share. The last column is rounded first.
struct GroupCosts {
  std::span<const float> levels;
  const Leeway& leeway;
  std::span<const float> weights;  // M, by rows
  std::span<const float> costs;    // D
};

// Each TileRow has one number for each of kTileSide rows.
struct GroupStrip {
  const TileRow* gradients;  // for each column
  TileRow* rounded;          // likewise
  TileRow scale_units, offset_units;
  TileRow scales, offsets;
};

// Changes `rounded`, `scales` and `offsets` in those rows whose cost that lowers.
void search_lines(const GroupCosts& group, GroupStrip& strip);

}  // namespace weigh
