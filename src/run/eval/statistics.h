// Sums tokens' scores up. Tokens of one window are correlated, so each window counts as one observation.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace weigh {

struct TokenScore;

// With its 95% confidence interval.
struct Estimate {
  double mean = 0;
  double low = 0;
  double high = 0;
};

// One model's scores on one slice.
class SliceScores {
 public:
  struct Cluster {
    double tokens = 0;
    double divergence = 0;
    double agreement = 0;
    double added_loss = 0;
    double baseline_loss = 0;
  };

  // A slice's only window counts as four observations, which is the best that can be done.
  void add_window(std::span<const TokenScore> scores, bool is_only);

  const std::vector<Cluster>& clusters() const { return clusters_; }
  const std::map<int, std::uint64_t>& histogram() const { return histogram_; }

 private:
  std::vector<Cluster> clusters_;
  std::map<int, std::uint64_t> histogram_;  // of the divergence's logarithm
};

struct Quality {
  std::uint64_t tokens = 0;
  Estimate divergence;
  double divergence_p99 = 0;
  Estimate agreement;
  Estimate perplexity_ratio;
  double baseline_perplexity = 0;
};

Quality quality_of(std::span<const SliceScores> slices);

// Of the mean divergences, a's less b's, paired window by window.
Estimate divergence_difference(std::span<const SliceScores> a, std::span<const SliceScores> b);

}  // namespace weigh
