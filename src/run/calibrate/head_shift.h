// An embedding that is also the head is rounded before all else, so the last layer can make up for its
// errors.
//
// A shift of the last hidden state changes all logits. A linear one can cancel much of the errors of the
// frequent tokens, and is fitted like any correction, with the table's rows in place of the inputs.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "run/calibrate/calibration.h"
#include "run/runner/walk.h"

namespace weigh {

// The square matrix T for which states x are best moved by x T. Empty if the head is not tied, or if nothing
// helps. The walk over the calibration's sequence must be at its first step.
std::vector<float> fit_head_shift(const Calibration& calibration, const Walk& walk,
                                  const Walk::LookUp& rounded);

// Copies a file of states, with each of them moved.
void shift_states(std::span<const float> shift, std::size_t width, const std::filesystem::path& from,
                  const std::filesystem::path& to, const Monitor& monitor);

}  // namespace weigh
