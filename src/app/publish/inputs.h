// Tells whether a repository's files would be made from the same inputs as before.
#pragma once

#include <optional>
#include <string>

#include "app/quantize/request.h"
#include "read/source/source.h"
#include "run/calibrate/calibration.h"

namespace weigh {

// Of weigh's method, the source with its side files, and what the request's texts, imatrix and recipe hold.
std::string key_of_inputs(const QuantizeRequest& request, const Source& source,
                          const std::optional<CalibrationOptions>& calibration);

}  // namespace weigh
