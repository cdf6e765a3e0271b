// Measures several versions of a model, each with some weights rounded, in one walk over its layers. A
// version runs only from the first layer in which it differs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/core/monitor.h"
#include "run/calibrate/slice_weights.h"
#include "run/runner/texts.h"

namespace weigh {

// Up to `count` excerpts of kProbeTokens, from the starts or the ends of windows all over the text. They are
// joined into windows of the usual length, which the engine runs faster than short ones.
std::vector<Window> excerpts_of(std::span<const Window> windows, std::uint64_t count, bool takes_ends,
                                const Architecture& architecture);

struct VariantsRequest {
  std::span<const Variant> variants;
  std::span<const Window> windows;
  std::uint64_t local_tokens = 0;  // the first so many of the first window give the local effects
  int threads = 0;
};

struct VariantOutcome {
  double divergence = 0;  // from the unchanged model, for each token
  // For each slice, how far its own rounded weights move its output: the mean over tokens of the squared
  // distance as a share of the squared length. Empty for a model that is run whole.
  std::vector<double> local_effects;
};

std::vector<VariantOutcome> measure_variants(const ProbedModel& subject, const VariantsRequest& request,
                                             const Monitor& monitor);

}  // namespace weigh
