#include "write/rounding/correction.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/codecs/arithmetic.h"
#include "base/core/sizes.h"

namespace weigh {
namespace {

// Each kTileSide rows as a strip, which has a TileRow for each of `places` columns.
TileRows strips_of_rows(std::span<const float> rows, std::size_t width, std::size_t places) {
  TileRows strips(ceil_div(rows.size() / width, kTileSide) * places);
  for (std::size_t row = 0; row < rows.size() / width; ++row) {
    for (std::size_t column = 0; column < width; ++column)
      strips[row / kTileSide * places + column][row % kTileSide] = rows[row * width + column];
  }
  return strips;
}

// Multiplies rows by the inverse of a factor's Hessian.
class Solver {
 public:
  Solver(const Factor& factor, std::span<float> rows)
      : factor_(factor),
        rows_(rows),
        width_(factor.order.size()),
        bands_(ceil_div(width_, kTileSide)),
        strips_(ceil_div(rows.size() / width_, kTileSide)),
        sums_(bands_ * strips_) {}

  void solve() {
    for_each_entry([](float& own, float given) { own = given; });
    solve_lower();
    tbb::parallel_for(std::size_t{0}, strips_, [&](std::size_t strip) { solve_upper(strip); });
    for_each_entry([](float own, float& given) { given = own; });
  }

 private:
  template <typename Work>
  void for_each_entry(const Work& work) {
    tbb::parallel_for(std::size_t{0}, strips_, [&](std::size_t strip) {
      for (std::size_t row = strip * kTileSide;
           row < std::min(rows_.size() / width_, (strip + 1) * kTileSide); ++row) {
        for (std::size_t at = 0; at < width_; ++at)
          work(tiles_of(strip)[at / kTileSide][at % kTileSide][row % kTileSide],
               rows_[row * width_ + factor_.order[at]]);
      }
    });
  }
  void solve_lower();
  void solve_upper(std::size_t strip);
  // Of kTileSide rows, for each position of the factor's order.
  Tile* tiles_of(std::size_t strip) { return &sums_[strip * bands_]; }

  const Factor& factor_;
  std::span<float> rows_;
  std::size_t width_;
  std::size_t bands_;
  std::size_t strips_;
  Tiles sums_;
};

void Solver::solve_lower() {
  TileRows rows(bands_ * kTileSide);  // one band of M, by columns
  for (std::size_t band = 0; band < bands_; ++band) {
    const std::size_t start = band * kTileSide;
    const std::size_t height = std::min(kTileSide, width_ - start);
    for (std::size_t panel = 0; panel <= band; ++panel) {
      const float* entries =
          &factor_.panels[Factor::panel_start(width_, panel) + (band - panel) * kTileSide * kPanelColumns];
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

void Solver::solve_upper(std::size_t strip) {
  Tile* tiles = tiles_of(strip);
  for (std::size_t band = bands_; band-- > 0;) {
    const std::size_t start = band * kTileSide;
    const std::size_t height = std::min(kTileSide, width_ - start);
    const float* panel = &factor_.panels[Factor::panel_start(width_, band)];
    for (std::size_t j = 0; j < height; ++j) {
      for (float& value : tiles[band][j]) value /= factor_.costs[factor_.order[start + j]];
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

// The multiples of two changes that leave the held-out tokens the least squared miss. Neither is negative.
std::array<double, 2> best_shares(std::span<const float> first, std::span<const float> second,
                                  const Moments& held_out) {
  const std::size_t width = held_out.hessian.width();
  const auto gain_of = [&](const std::vector<float>& rows) {
    return std::inner_product(rows.begin(), rows.end(), held_out.cross.begin(), 0.0);
  };
  const auto cost_of = [&](const std::vector<float>& rows) {
    return held_out.hessian.sums().weigh(strips_of_rows(rows, width, round_up(width, kTileSide)));
  };
  std::array rows{checked_rows(first, width), checked_rows(second, width)};
  const std::array gains{gain_of(rows[0]), gain_of(rows[1])};
  const std::array costs{cost_of(rows[0]), cost_of(rows[1])};
  add_scaled(rows[1], -1, rows[0]);
  const double shared = (costs[0] + costs[1] - cost_of(rows[0])) / 2;
  const double determinant = costs[0] * costs[1] - shared * shared;
  std::array shares{(gains[0] * costs[1] - gains[1] * shared) / determinant,
                    (gains[1] * costs[0] - gains[0] * shared) / determinant};
  if (determinant > 0 && shares[0] > 0 && shares[1] > 0) return shares;
  const std::size_t better = gains[0] / std::sqrt(costs[0]) > gains[1] / std::sqrt(costs[1]) ? 0 : 1;
  shares = {};
  shares[better] = gains[better] / costs[better];
  return shares;
}

}  // namespace

std::vector<float> checked_rows(std::span<const float> rows, std::size_t width) {
  constexpr std::size_t kMost = 256;
  const std::size_t all = rows.size() / width;
  const std::size_t count = std::min(all, kMost);
  std::vector<float> chosen;
  for (std::size_t i = 0; i < count; ++i)
    std::ranges::copy(rows.subspan(i * all / count * width, width), std::back_inserter(chosen));
  return chosen;
}

std::vector<float> fit_correction(Moments fitted, const Factor& damped, const Moments& held_out) {
  std::vector<float> change = fitted.cross;
  Solver(damped, change).solve();
  Solver(fitted.hessian.factor(1.5F + 4 * fitted.hessian.sequence_damping()), fitted.cross).solve();
  const auto [light, heavy] = best_shares(change, fitted.cross, held_out);
  if (!(light + heavy > 0)) return {};
  // A factor keeps its Hessian's diagonal, so shares that add up to one are the whole of the change.
  const double whole = std::max(light + heavy, 1.0);
  for (std::size_t i = 0; i < change.size(); ++i)
    change[i] = static_cast<float>((light * change[i] + heavy * fitted.cross[i]) / whole);
  if (!std::ranges::all_of(change, [](float value) { return std::isfinite(value); })) return {};
  return change;
}

InputCorrection::InputCorrection(std::span<const float> change, std::size_t width)
    : width_(width), strips_(ceil_div(width, kTileSide) * width) {
  tbb::parallel_for(std::size_t{0}, width, [&](std::size_t row) {
    for (std::size_t start = 0; start < width; start += kTileSide)
      std::copy_n(&change[row * width + start], std::min(kTileSide, width - start),
                  strips_[start / kTileSide * width + row].begin());
  });
}

std::vector<float> InputCorrection::change_of(std::span<const float> rows) const {
  const std::size_t count = rows.size() / width_;
  const TileRows own = strips_of_rows(rows, width_, width_);
  std::vector<float> change(rows.size());
  for (std::size_t left = 0; left < width_; left += kTileSide) {
    for (std::size_t top = 0; top < count; top += kTileSide) {
      Tile tile{};
      add_product(own[top / kTileSide * width_].data(), strips_[left / kTileSide * width_].data(), width_, 1,
                  tile);
      for (std::size_t row = top; row < std::min(count, top + kTileSide); ++row)
        std::copy_n(tile[row - top].begin(), std::min(kTileSide, width_ - left),
                    &change[row * width_ + left]);
    }
  }
  return change;
}

}  // namespace weigh
