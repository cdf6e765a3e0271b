// Lets each slice of layers make up for the errors of the rounded slices before it.
//
// One walk carries the 16-bit model's hidden states beside those of each rounded model. A slice is rounded
// but for the last matrix that adds to the states, and run on its model's own states. That matrix is then
// changed, by least squares, so as to bring them back to the 16-bit ones, and is rounded last. Windows that
// were left out of the fit say how much of the change to keep, which may be none.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "base/core/monitor.h"
#include "run/calibrate/calibration.h"
#include "run/calibrate/slice_weights.h"

namespace weigh {

bool can_be_corrected(const Architecture& architecture);

// For each variant a folder of the cache, as Importance reads it, or an empty path if the model cannot be
// corrected or the text is too short. Nothing is run that is stored already.
std::vector<std::filesystem::path> correct_variants(const ProbedModel& subject,
                                                    std::span<const Variant> variants,
                                                    const Calibration& calibration, int threads,
                                                    const Monitor& monitor);

}  // namespace weigh
