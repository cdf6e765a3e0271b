// Arithmetic on runs of floats that gives the same result on every CPU.
#pragma once

#include <cstdint>
#include <span>

namespace weigh {

// sums[i] += factor * values[i]
void add_scaled(std::span<const float> values, float factor, std::span<float> sums);

// sums[i] += values[i] * values[i]
void add_squares_to(std::span<const float> values, std::span<float> sums);

// One value of each of several rows, with the line that each row's levels lie on.
struct AimedColumn {
  std::size_t rows;
  const float* values;
  const float* shifts;  // from each value to where it is aimed
  const float* scales;
  const float* offsets;
  std::uint8_t* codes;
  float* errors;  // from what each code stands for to its value
};

// To the levels from `lowest` to `highest`, one apart. Leaves out the last few rows, and says how many it
// did.
std::size_t round_to_even_levels(const AimedColumn& column, float lowest, float highest);

struct Softmax {
  float log_sum = 0;    // of the exponentials; not finite if a logit is NaN or too large
  std::size_t top = 0;  // the first of the largest
};

// `probabilities` is empty, or as long as `logits`. Unlike the rest, its last bits depend on the CPU.
Softmax softmax(std::span<const float> logits, std::span<float> probabilities);

}  // namespace weigh
