// Finds the change to a matrix that best makes up for the errors of the matrices before it, by ridge
// regression (Zhang and others, "Qronos", 2025; Li and others, "GPTAQ", 2025).
//
// With inputs Y and misses E, each with a row for a token, the change is E'Y (Y'Y + ridge)^-1. Misses
// of the inputs want a light ridge, and those of the residual stream, which are mostly noise, a heavy one.
#pragma once

#include <span>
#include <vector>

#include "base/codecs/tile_product.h"
#include "write/rounding/hessian.h"

namespace weigh {

struct Moments {
  Hessian hessian;           // Y'Y
  std::vector<float> cross;  // E'Y, or for held-out tokens only its checked_rows
};

// Those of a cross sum or a change on which the change is checked.
std::vector<float> checked_rows(std::span<const float> rows, std::size_t width);

// Blends the changes of both ridges as helps the held-out tokens most, and is empty if neither helps. The
// light one is that of `damped`, the factor for rounding. Uses every thread of the caller's arena.
std::vector<float> fit_correction(Moments fitted, const Factor& damped, const Moments& held_out);

// A square change T that was fitted to the misses of the inputs. It serves every matrix W that takes them,
// whose own change is W T.
class InputCorrection {
 public:
  InputCorrection(std::span<const float> change, std::size_t width);

  // For whole rows of W. Safe to call concurrently.
  std::vector<float> change_of(std::span<const float> rows) const;

 private:
  std::size_t width_;
  TileRows strips_;
};

}  // namespace weigh
