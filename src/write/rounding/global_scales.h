// NVFP4's two scales for a whole matrix, which have to be known before any of its rows is rounded.
#pragma once

#include <map>
#include <span>
#include <string>

#include "base/core/monitor.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "read/model/model.h"

namespace weigh {

// Reads each packed matrix once. Matrices that vLLM fuses get the same scales. `input_peaks` are the largest
// magnitudes that calibration saw, by its names.
void set_global_scales(const Model& model, Layout& layout, std::span<const Encoding> encodings,
                       const std::map<std::string, float>& input_peaks, const Monitor& monitor);

}  // namespace weigh
