#include "write/rounding/descent.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/codecs/arithmetic.h"
#include "base/codecs/line_search.h"
#include "write/rounding/row_errors.h"

namespace weigh {
namespace {

// The Hessian of a group's own inputs as M D M', with the largest inputs last.
struct GroupFactor {
  std::vector<std::size_t> columns;
  std::vector<float> weights;
  std::vector<float> costs;

  GroupFactor(const RowErrors& errors, std::size_t first, std::size_t count)
      : columns(count), weights(count * count), costs(count) {
    std::iota(columns.begin(), columns.end(), first);
    std::ranges::stable_sort(columns, {}, [&](std::size_t i) { return errors.hessian(i, i); });
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t j = 0; j <= i; ++j) weights[i * count + j] = errors.hessian(columns[i], columns[j]);
    }
    std::vector<float> column(count);
    for (std::size_t j = 0; j < count; ++j) {
      costs[j] = weights[j * count + j];
      for (std::size_t i = j + 1; i < count; ++i) {
        column[i] = weights[i * count + j];
        const float share = weights[i * count + j] /= costs[j];
        for (std::size_t k = j + 1; k <= i; ++k) weights[i * count + k] -= share * column[k];
      }
    }
  }
};

class Descent {
 public:
  Descent(std::span<const float> values, std::span<const float> rounded, const Factor& factor,
          const Leeway& leeway, Lattice& lattice)
      : errors_(values, rounded, factor),
        leeway_(leeway),
        lattice_(lattice),
        width_(factor.order.size()),
        rows_(values.size() / width_),
        stretch_(std::max(lattice.group, kTileSide)),
        gradients_(errors_.strips() * stretch_) {}

  void run() {
    for (std::size_t start = 0; start < width_; start += stretch_) {
      for (std::size_t at = start; at < start + stretch_; ++at) {
        if (at % kTileSide == 0) errors_.find_gradients(at);
        for (std::size_t strip = 0; strip < errors_.strips(); ++strip)
          gradient(strip, at) = errors_.gradient(strip, at);
      }
      for (std::size_t first = start; first < start + stretch_; first += lattice_.group) {
        const GroupFactor factor(errors_, first, lattice_.group);
        for (std::size_t strip = 0; strip < errors_.strips(); ++strip) improve(factor, first, strip);
      }
    }
  }

 private:
  TileRow& gradient(std::size_t strip, std::size_t column) {
    return gradients_[strip * stretch_ + column % stretch_];
  }

  void improve(const GroupFactor& factor, std::size_t first, std::size_t strip) {
    const std::size_t count = lattice_.group;
    std::array<TileRow, kWidestSearchedGroup> gradients;
    std::array<TileRow, kWidestSearchedGroup> rounded;
    for (std::size_t j = 0; j < count; ++j) {
      gradients[j] = gradient(strip, factor.columns[j]);
      rounded[j] = errors_.rounded(strip, factor.columns[j]);
    }
    const std::size_t height = std::min(kTileSide, rows_ - strip * kTileSide);
    const auto place = [&](std::size_t row) { return (strip * kTileSide + row) * width_; };
    GroupStrip lines{gradients.data(), rounded.data()};
    for (std::size_t row = 0; row < height; ++row) {
      const std::size_t group = (place(row) + first) / count;
      lines.scale_units[row] = leeway_.scale_units[group];
      lines.offset_units[row] = leeway_.offset_units.empty() ? 0 : leeway_.offset_units[group];
      lines.scales[row] = lattice_.scales[group];
      lines.offsets[row] = lattice_.offsets[group];
    }
    search_lines({lattice_.levels, leeway_, factor.weights, factor.costs}, lines);

    const LevelFinder nearest(lattice_.levels);
    for (std::size_t row = 0; row < height; ++row) {
      const std::size_t group = (place(row) + first) / count;
      const float inverse = 1 / (lattice_.scales[group] = lines.scales[row]);
      const float offset = lattice_.offsets[group] = lines.offsets[row];
      std::uint8_t* codes = &lattice_.codes[place(row)];
      for (std::size_t j = 0; j < count; ++j)
        codes[factor.columns[j]] = nearest((rounded[j][row] - offset) * inverse);
    }
    for (std::size_t j = 0; j < count; ++j) take(strip, factor.columns[j], rounded[j], first + count);
  }

  // The stretch's columns from `end` on are still to come.
  void take(std::size_t strip, std::size_t column, const TileRow& rounded, std::size_t end) {
    if (end % stretch_ != 0) {
      TileRow change = errors_.rounded(strip, column);
      add_scaled(rounded, -1, change);
      for (std::size_t other = end; other % stretch_ != 0; ++other)
        add_scaled(change, errors_.hessian(column, other), gradient(strip, other));
    }
    errors_.set_rounded(strip, column, rounded);
  }

  RowErrors errors_;
  const Leeway& leeway_;
  Lattice& lattice_;
  std::size_t width_;
  std::size_t rows_;
  std::size_t stretch_;  // whole groups and whole tiles
  TileRows gradients_;
};

}  // namespace

void descend(std::span<const float> values, const Factor& factor, const Leeway& leeway, int passes,
             Lattice& lattice) {
  if (kWidestSearchedGroup % lattice.group != 0 || factor.order.size() % kTileSide != 0) return;
  std::vector<float> rounded(values.size());
  lattice.decode(rounded);
  Descent descent(values, rounded, factor, leeway, lattice);
  for (int pass = 0; pass < passes; ++pass) descent.run();
}

}  // namespace weigh
