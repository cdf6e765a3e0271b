#include "run/runner/sketch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "base/codecs/arithmetic.h"

namespace weigh {
namespace {

constexpr int kOctaves = 64;

// The least power of two at which the sample is expected to fit.
float choose_threshold(std::span<const float> probabilities) {
  std::array<std::uint32_t, kOctaves> counts{};
  std::array<double, kOctaves> masses{};
  for (const float probability : probabilities) {
    // Octave k holds what is below 2^(1-k) and at least 2^-k.
    const int octave =
        std::clamp(127 - static_cast<int>(std::bit_cast<std::uint32_t>(probability) >> 23), 0, kOctaves - 1);
    ++counts[octave];
    masses[octave] += probability;
  }
  double below = 0;
  auto kept = static_cast<double>(probabilities.size());
  for (int octave = kOctaves - 2;; --octave) {
    below += masses[octave + 1];
    kept -= counts[octave + 1];
    if (octave == 0 || kept + std::ldexp(below, octave) + 1 < kMostSketchEntries)
      return std::ldexp(1.0F, -octave);
  }
}

}  // namespace

std::optional<Sketch> make_sketch(std::span<const float> logits, std::int32_t next, bool is_exact,
                                  std::uint64_t seed) {
  thread_local std::vector<float> probabilities;
  probabilities.resize(logits.size());
  const Softmax totals = softmax(logits, probabilities);
  if (!std::isfinite(totals.log_sum)) return std::nullopt;
  Sketch sketch{{static_cast<std::int32_t>(totals.top), logits[next] - totals.log_sum}};
  if (is_exact) {
    for (const float logit : logits) sketch.log_probabilities.push_back(logit - totals.log_sum);
  } else {
    const float threshold = sketch.header.threshold = choose_threshold(probabilities);
    // Systematic sampling: one token for each `threshold` of mass, from a start that is even over the seeds.
    constexpr std::uint64_t kGoldenStep = 0x9e3779b97f4a7c15;
    double mass = std::ldexp(static_cast<double>((seed + 1) * kGoldenStep), -64) * threshold;
    for (std::size_t id = 0; id < logits.size(); ++id) {
      mass += std::min(probabilities[id], threshold);
      if (mass < threshold) continue;
      mass -= threshold;
      sketch.ids.push_back(static_cast<std::int32_t>(id));
      sketch.log_probabilities.push_back(logits[id] - totals.log_sum);
    }
  }
  sketch.header.count = static_cast<std::uint32_t>(sketch.log_probabilities.size());
  return sketch;
}

std::optional<TokenScore> score_token(const Sketch& baseline, std::span<const float> logits,
                                      std::int32_t next) {
  const Softmax totals = softmax(logits, {});
  if (!std::isfinite(totals.log_sum)) return std::nullopt;
  double divergence = 0;
  double surplus = 0;  // of the candidate's mass, which is zero over the whole vocabulary
  double certain_divergence = 0;
  for (std::size_t i = 0; i < baseline.log_probabilities.size(); ++i) {
    const double log_p = baseline.log_probabilities[i];
    const double log_q = logits[baseline.ids.empty() ? i : baseline.ids[i]] - totals.log_sum;
    const double p = std::exp(log_p);
    if (p == 0) continue;
    const double gain = std::exp(log_q) - p;
    const double weight = std::max(1.0, baseline.header.threshold / p);
    divergence += weight * p * (log_p - log_q);
    surplus += weight * gain;
    if (weight == 1) certain_divergence += p * (log_p - log_q) + gain;
  }
  // Adding the surplus cancels the sample's noise when the two are close, and adds noise when they are not.
  const double estimate = divergence + surplus / (1 + 10 * certain_divergence);
  return TokenScore{static_cast<float>(std::max(estimate, 0.0)),
                    static_cast<std::int32_t>(totals.top) == baseline.header.top ? 1.0F : 0.0F,
                    baseline.header.next_log_probability - (logits[next] - totals.log_sum),
                    -baseline.header.next_log_probability};
}

}  // namespace weigh
