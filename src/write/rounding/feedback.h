// Error feedback (Frantar and others, "GPTQ", 2022): columns are rounded in turn, the largest inputs first,
// and each is aimed so as to make up for the errors of those before it.
#pragma once

#include <span>

#include "base/codecs/lattice.h"
#include "write/rounding/covariance.h"

namespace weigh {

// Rows are independent. Callers pass this many at a time, so that the result never depends on the threads.
inline constexpr std::size_t kFeedbackRows = 128;

// Chooses the lattice's codes for whole rows of `values`. No group crosses the end of a row.
void round_with_feedback(std::span<const float> values, const Factor& factor, Lattice& lattice);

}  // namespace weigh
