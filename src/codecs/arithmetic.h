// Arithmetic on runs of floats that gives the same result on every CPU.
#pragma once

#include <span>

namespace weigh {

// sums[i] += factor * values[i]
void add_scaled(std::span<const float> values, float factor, std::span<float> sums);

// sums[i] += values[i] * values[i]
void add_squares_to(std::span<const float> values, std::span<float> sums);

struct Softmax {
  float log_sum = 0;    // of the exponentials; not finite if a logit is NaN or too large
  std::size_t top = 0;  // the first of the largest
};

// `probabilities` is empty, or as long as `logits`. Unlike the rest, its last bits depend on the CPU.
Softmax softmax(std::span<const float> logits, std::span<float> probabilities);

}  // namespace weigh
