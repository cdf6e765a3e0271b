// Measures how much KL divergence an error in each matrix causes.
//
// A probe rounds one kind of matrix in one band of layers inside the running model. Its members share the
// divergence that follows: slices in proportion to how far each alone moves the hidden states, and the
// matrices within a slice, or of a model that is run whole, in proportion to their predicted errors.
#pragma once

#include <map>
#include <string>

#include "base/core/monitor.h"
#include "run/calibrate/calibration.h"
#include "run/calibrate/slice_weights.h"

namespace weigh {

// For each weight's GGUF name, the divergence for each unit of predict_errors.
using Sensitivities = std::map<std::string, double, std::less<>>;

// Each probe's result is stored beside the calibration, and not run again.
Sensitivities measure_sensitivities(const ProbedModel& subject, const Calibration& calibration,
                                    const CalibrationOptions& options, const Monitor& monitor);

}  // namespace weigh
