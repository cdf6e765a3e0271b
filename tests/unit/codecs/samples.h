// Values to encode, and measures of the result.
#pragma once

#include <cmath>
#include <cstddef>
#include <random>
#include <span>
#include <vector>

namespace weigh {

// Student's t with five degrees of freedom, at the size of trained weights.
inline std::vector<float> heavy_tailed(std::size_t count, float scale = 0.02f) {
  std::mt19937 random(1);
  std::student_t_distribution<float> distribution(5);
  std::vector<float> values(count);
  for (float& value : values) value = scale * distribution(random);
  return values;
}

inline double squared_error(std::span<const float> values, std::span<const float> decoded) {
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double error = static_cast<double>(values[i]) - decoded[i];
    sum += error * error;
  }
  return sum;
}

}  // namespace weigh
