// The Hessian H of a matrix, which is the sum of its inputs' outer products, and the form of it that error
// feedback needs.
//
// An error e in a row costs e H e'. With H = M D M', where M is lower triangular with a unit diagonal, that
// is the sum over columns j of D[j] (e M)[j]^2.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/core/sizes.h"
#include "write/rounding/triangle.h"

namespace weigh {

inline constexpr std::size_t kPanelColumns = kTileSide;

// Stored as its four lists, in this order.
struct Factor {
  std::vector<float> costs;          // D, by the matrix's own columns
  std::vector<float> energies;       // H's diagonal, likewise
  std::vector<std::uint32_t> order;  // the column at each position of M; the largest inputs come last
  // Each kPanelColumns columns of M, by rows, from their first diagonal entry down.
  std::vector<float> panels;
  std::vector<float> column_scales;  // not stored; empty but for a result of with_columns_scaled

  // What is worked out from it later takes that many threads, or all for zero.
  explicit Factor(std::size_t width, int threads = 0);
  // Of the same Hessian, with neighbouring columns in each panel. The first call works it out.
  const Factor& by_panels() const;
  // H, by the matrix's own columns and before any scaling of them. Likewise.
  const Triangle& unscaled_hessian() const;
  // Of the inputs divided by `scales`; costs and energies are left as they are.
  Factor with_columns_scaled(std::span<const float> scales) const;
  static std::size_t panel_start(std::size_t width, std::size_t panel) {
    return kPanelColumns * (panel * width - kPanelColumns * (panel * (panel - 1) / 2));
  }
  static std::uint64_t stored_size(std::size_t width) {
    return 4 * (3 * width + panel_start(width, ceil_div(width, kPanelColumns)));
  }

 private:
  template <typename Result>
  class Lazy;
  std::shared_ptr<Lazy<Factor>> reordered_;
  std::shared_ptr<Lazy<Triangle>> hessian_;
};

class Hessian {
 public:
  explicit Hessian(std::size_t width) : width_(width), sums_(width) {}
  // With the products of `count` rows summed elsewhere.
  Hessian(std::size_t width, Triangle sums, std::uint64_t count)
      : width_(width), count_(count), sums_(std::move(sums)) {}

  // Whole rows of inputs.
  void add(std::span<const float> rows);
  std::size_t width() const { return width_; }
  const Triangle& sums() const { return sums_; }

  // These are multiples of the diagonal. The fewer tokens there are for each column, the less its
  // correlations are trusted.
  float single_pass_damping() const { return 0.15F + 3.5F * columns_per_token(); }
  float sequence_damping() const { return 0.04F + 3.5F * columns_per_token(); }

  // Never fails: a singular or empty Hessian gives less feedback, or none. A table that is also looked up
  // must stay close to its values, whatever it is multiplied by.
  Factor factor(float damping, bool is_looked_up = false) const;
  // For an expert that got these of all the tokens. A little of them all stands in where it got few.
  Factor factor_as_part_of(const Hessian& all) &&;

 private:
  float columns_per_token() const { return static_cast<float>(width_) / static_cast<float>(count_ + 1); }

  std::size_t width_;
  std::uint64_t count_ = 0;
  Triangle sums_;
};

}  // namespace weigh
