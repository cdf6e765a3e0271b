// NVFP4: four-bit floats in groups of 16, whose scales are eight-bit floats over one scale for the matrix.
#pragma once

#include <span>

#include "base/codecs/lattice.h"
#include "base/codecs/leeway.h"

namespace weigh {

// Both zeros are among them.
std::span<const float> nvfp4_levels();

// For a matrix whose largest magnitude is `peak`. It is a power of two, so that no scale is rounded twice.
float nvfp4_global_scale(float peak);

// Tries every scale that can be stored near each group's largest value. `costs` is empty, or one for each
// value. Returns false for NaN or infinity.
[[nodiscard]] bool fit_nvfp4_scales(std::span<const float> values, std::span<const float> costs,
                                    float global_scale, Lattice& lattice);

Leeway nvfp4_leeway(const Lattice& lattice, float global_scale);

}  // namespace weigh
