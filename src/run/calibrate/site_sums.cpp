#include "run/calibrate/site_sums.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/core/error.h"

namespace weigh {

SiteSums::SiteSums(Engine& engine, const InputSite& site, const engine::Tap& tap, std::size_t number)
    : engine_(engine),
      site_(site),
      is_split_(tap.is_split != 0),
      tap_(number),
      counts_(take(engine::SumPart::kCounts, 0)) {}

std::vector<float> SiteSums::take(engine::SumPart part, std::uint64_t matrix) const {
  std::vector<float> values;
  engine_.take_sum(tap_, part, matrix, [&](const engine::SumRows& /*place*/, std::span<const float> rows) {
    values.insert(values.end(), rows.begin(), rows.end());
  });
  return values;
}

void SiteSums::require_finite(double sum) const {
  if (!std::isfinite(sum))
    fail("the inputs of {} hold NaN or infinity. Check the model with `weigh check --data`.",
         site_.weights.front());
}

InputSums SiteSums::squares(bool of_stack) const {
  const std::vector<float> all = take(engine::SumPart::kSquares, 0);
  require_finite(std::accumulate(all.begin(), all.end(), 0.0));
  const auto second_row = all.begin() + static_cast<std::ptrdiff_t>(site_.width);
  if (of_stack && second_row != all.end())
    return {{second_row, all.end()}, {counts_.begin() + 1, counts_.end() - 1}};
  return {{all.begin(), second_row}, {counts_.front()}};
}

Hessian SiteSums::hessian(std::uint64_t matrix) const {
  Triangle sums(site_.width);
  engine_.take_sum(tap_, engine::SumPart::kHessian, matrix,
                   [&](const engine::SumRows& place, std::span<const float> rows) {
                     sums.set_rows(place.first, rows, place.length);
                   });
  for (std::size_t i = 0; i < site_.width; ++i) require_finite(sums.at(i, i));
  return {site_.width, std::move(sums), static_cast<std::uint64_t>(counts_[is_split_ ? 1 + matrix : 0])};
}

Moments SiteSums::moments(std::uint64_t matrix, bool is_held_out) const {
  std::vector<float> cross = take(engine::SumPart::kCross, matrix);
  return {hessian(matrix), is_held_out ? checked_rows(cross, site_.width) : std::move(cross)};
}

}  // namespace weigh
