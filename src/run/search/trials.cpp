#include "run/search/trials.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

namespace weigh {
namespace {

// Where most models pass the default threshold.
constexpr double kFirstBits = 4.8;
// One more bit halves the rounding error, and divergence goes with its square.
constexpr double kUsualSlope = -1.386;

// The bits at which the strain would be one. Empty when something other than divergence decides.
std::optional<double> predict_bits(std::span<const double> bits, std::span<const Trial> trials) {
  if (trials.empty()) return kFirstBits;
  if (std::ranges::any_of(trials, [](const Trial& trial) {
        return trial.strain <= 0 || trial.passes != (trial.strain <= 1);
      }))
    return std::nullopt;
  const Trial& last = trials.back();
  double slope = kUsualSlope;
  if (trials.size() > 1) {
    const Trial& before = trials[trials.size() - 2];
    slope = std::clamp(std::log(last.strain / before.strain) / (bits[last.size] - bits[before.size] + 1e-9),
                       2 * kUsualSlope, kUsualSlope / 2);
  }
  return bits[last.size] - std::log(last.strain) / slope;
}

}  // namespace

std::optional<std::size_t> next_trial(std::span<const double> bits, std::span<const Trial> trials) {
  constexpr std::size_t kMostPredictions = 5;
  std::size_t low = 0;
  std::size_t end = bits.size();
  for (const Trial& trial : trials) {
    if (trial.passes) {
      end = std::min(end, trial.size);
    } else {
      low = std::max(low, trial.size + 1);
    }
  }
  if (low >= end) return std::nullopt;
  const std::optional<double> predicted =
      trials.size() < kMostPredictions ? predict_bits(bits, trials) : std::nullopt;
  if (!predicted) return (low + end) / 2;
  return std::clamp<std::size_t>(std::ranges::lower_bound(bits, *predicted) - bits.begin(), low, end - 1);
}

}  // namespace weigh
