#include "run/eval/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>
#include <vector>

#include "base/core/sizes.h"
#include "run/runner/sketch.h"

namespace weigh {
namespace {

using Cluster = SliceScores::Cluster;

constexpr double kBinsPerOctave = 128;
constexpr int kZeroBin = INT32_MIN;

// Student's t at 97.5%.
double critical_value(double degrees) {
  constexpr std::array kFew{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
  if (degrees < 10) return kFew[std::max(static_cast<int>(degrees + 1e-6), 1) - 1];
  return 1.96 + 2.372 / degrees + 3.1 / (degrees * degrees);
}

// The mean over tokens, with the slices as strata. `sum_of` takes a slice's number and a cluster's.
template <typename Sum>
Estimate estimate(std::span<const SliceScores> slices, Sum sum_of) {
  double tokens = 0;
  double total = 0;
  double variance = 0;
  double spread = 0;  // for Welch and Satterthwaite's degrees of freedom
  for (std::size_t s = 0; s < slices.size(); ++s) {
    const std::vector<Cluster>& clusters = slices[s].clusters();
    double own_tokens = 0;
    double own_total = 0;
    for (std::size_t c = 0; c < clusters.size(); ++c) {
      own_tokens += clusters[c].tokens;
      own_total += sum_of(s, c);
    }
    double squares = 0;
    for (std::size_t c = 0; c < clusters.size(); ++c)
      squares += std::pow(sum_of(s, c) - own_total / own_tokens * clusters[c].tokens, 2);
    const auto degrees = static_cast<double>(clusters.size() - 1);
    const double own_variance = squares * (degrees + 1) / degrees;
    tokens += own_tokens;
    total += own_total;
    variance += own_variance;
    spread += own_variance * own_variance / degrees;
  }
  const double margin = spread > 0 ? critical_value(variance * variance / spread) * std::sqrt(variance) : 0;
  return {total / tokens, (total - margin) / tokens, (total + margin) / tokens};
}

double percentile(std::span<const SliceScores> slices, std::uint64_t tokens, double share) {
  std::map<int, std::uint64_t> histogram;
  for (const SliceScores& slice : slices) {
    for (const auto& [bin, count] : slice.histogram()) histogram[bin] += count;
  }
  std::uint64_t seen = 0;
  for (const auto& [bin, count] : histogram) {
    seen += count;
    if (static_cast<double>(seen) >= share * static_cast<double>(tokens))
      return bin == kZeroBin ? 0 : std::exp2(bin / kBinsPerOctave);
  }
  return 0;
}

}  // namespace

void SliceScores::add_window(std::span<const TokenScore> scores, bool is_only) {
  const std::size_t length = is_only ? ceil_div(scores.size(), 4) : scores.size();
  for (std::size_t i = 0; i < scores.size(); ++i) {
    Cluster& cluster = i % length == 0 ? clusters_.emplace_back() : clusters_.back();
    const TokenScore& score = scores[i];
    cluster = {cluster.tokens + 1, cluster.divergence + score.divergence, cluster.agreement + score.agreement,
               cluster.added_loss + score.added_loss, cluster.baseline_loss + score.baseline_loss};
    ++histogram_[score.divergence > 0
                     ? static_cast<int>(std::lround(std::log2(score.divergence) * kBinsPerOctave))
                     : kZeroBin];
  }
}

Quality quality_of(std::span<const SliceScores> slices) {
  const auto mean_of = [&](double Cluster::* sum) {
    return estimate(slices, [&](std::size_t s, std::size_t c) { return slices[s].clusters()[c].*sum; });
  };
  Quality quality;
  for (const SliceScores& slice : slices) {
    for (const Cluster& cluster : slice.clusters())
      quality.tokens += static_cast<std::uint64_t>(cluster.tokens);
  }
  quality.divergence = mean_of(&Cluster::divergence);
  quality.divergence.low = std::max(quality.divergence.low, 0.0);
  quality.divergence_p99 = percentile(slices, quality.tokens, 0.99);
  const Estimate agreement = mean_of(&Cluster::agreement);
  quality.agreement = {agreement.mean, std::max(agreement.low, 0.0), std::min(agreement.high, 1.0)};
  const Estimate loss = mean_of(&Cluster::added_loss);
  quality.perplexity_ratio = {std::exp(loss.mean), std::exp(loss.low), std::exp(loss.high)};
  quality.baseline_perplexity = std::exp(mean_of(&Cluster::baseline_loss).mean);
  return quality;
}

Estimate divergence_difference(std::span<const SliceScores> a, std::span<const SliceScores> b) {
  return estimate(a, [&](std::size_t s, std::size_t c) {
    return a[s].clusters()[c].divergence - b[s].clusters()[c].divergence;
  });
}

}  // namespace weigh
