// Keeps a searched mix from losing to a standard one of its size.
//
// Sensitivities come from few tokens, and can mislead. So the search is run twice: freely, and from the best
// standard mix that fits, which it may only improve on tensor by tensor. Both results are then measured.
#pragma once

#include <cstdint>
#include <vector>

#include "base/core/monitor.h"
#include "plan/recipe/recipe.h"
#include "run/calibrate/tuning.h"
#include "run/search/sizing.h"

namespace weigh {

// llama-quantize's named mixes, or MLX at each width. `recipe` is the one that `problem` was made from.
std::vector<std::vector<Encoding>> standard_mixes(const SizingProblem& problem, const Recipe& recipe,
                                                  const MixOptions& options);

// Without a calibration nothing can be measured, and the free search stands.
std::vector<Encoding> choose_encodings(const SizingProblem& problem, const Importance& importance,
                                       const Tuning& tuning, std::span<const std::vector<Encoding>> mixes,
                                       std::uint64_t budget, const Monitor& monitor);

}  // namespace weigh
