// The largest magnitude among each matrix's inputs.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "run/calibrate/calibration.h"

namespace weigh {

using Peaks = std::map<std::string, float>;

// Those of one step of the walk, as lines of a value and a name in "peaks-STEP".
void write_peaks(const Calibration& calibration, std::size_t step, const Peaks& peaks);

Peaks input_peaks(const Calibration& calibration);

}  // namespace weigh
