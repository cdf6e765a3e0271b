// The regular orders in which kinds of layers follow each other.
#pragma once

#include <cstdint>

#include "read/model/architecture.h"

namespace weigh {

inline bool attends(Mixer mixer) { return mixer < Mixer::kRecurrent; }
inline bool has_state(Mixer mixer) { return mixer == Mixer::kRecurrent || mixer == Mixer::kConvolution; }

// True for the last layer of each period, and for every layer when there is no period.
inline bool closes_period(std::uint64_t layer, std::uint64_t period) {
  return period == 0 || (layer + 1) % period == 0;
}

inline Mixer mixer_in_period(std::uint64_t layer, std::uint64_t period) {
  return closes_period(layer, period) ? Mixer::kFull : Mixer::kSliding;
}

}  // namespace weigh
