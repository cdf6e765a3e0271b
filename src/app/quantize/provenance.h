// What an output says of where it comes from.
#pragma once

#include "app/quantize/request.h"
#include "plan/recipe/output.h"
#include "read/source/source.h"

namespace weigh {

// `imatrix` may be null. If `is_calibrated`, it is the calibration's own.
Provenance provenance_of(const QuantizeRequest& request, const Source& source, const Imatrix* imatrix,
                         bool is_calibrated);

}  // namespace weigh
