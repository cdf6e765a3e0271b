// The largest magnitude among each matrix's inputs.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "run/calibrate/calibration.h"

namespace weigh {

using Peaks = std::map<std::string, float>;

// An entry of the calibration, as lines of a value and a name.
void write_peaks(const Calibration& calibration, const Peaks& peaks);
Peaks input_peaks(const Calibration& calibration);

}  // namespace weigh
