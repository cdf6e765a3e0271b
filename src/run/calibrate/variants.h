// Measures several versions of a model, each with some weights rounded, in one walk over its layers. A
// version runs only from the first layer in which it differs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/core/monitor.h"
#include "run/calibrate/probe_text.h"
#include "run/calibrate/slice_weights.h"

namespace weigh {

struct VariantsRequest {
  std::span<const Variant> variants;
  const ProbeText& text;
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
