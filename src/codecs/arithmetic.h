// Arithmetic on runs of floats that gives the same result on every CPU.
#pragma once

#include <span>

namespace weigh {

// sums[i] += factor * values[i]
void add_scaled(std::span<const float> values, float factor, std::span<float> sums);

}  // namespace weigh
