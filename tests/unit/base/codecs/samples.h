// Values to encode, and measures of the result.
#pragma once

#include <cmath>
#include <cstddef>
#include <random>
#include <span>
#include <vector>

#include "base/core/dtype.h"

namespace weigh {

inline constexpr DType kBlockTypes[] = {
    DType::kQ2_K, DType::kQ3_K, DType::kQ4_K, DType::kQ5_K, DType::kQ6_K, DType::kIQ4_XS, DType::kIQ4_NL,
    DType::kQ4_0, DType::kQ4_1, DType::kQ5_0, DType::kQ5_1, DType::kQ8_0, DType::kMXFP4};

inline constexpr DType kCodebookTypes[] = {DType::kIQ1_S, DType::kIQ1_M,   DType::kIQ2_XXS, DType::kIQ2_XS,
                                           DType::kIQ2_S, DType::kIQ3_XXS, DType::kIQ3_S};

// Student's t with five degrees of freedom, at the size of trained weights.
inline std::vector<float> heavy_tailed(std::size_t count, float scale = 0.02f) {
  std::mt19937 random(1);
  std::student_t_distribution<float> distribution(5);
  std::vector<float> values(count);
  for (float& value : values) value = scale * distribution(random);
  return values;
}

// Like the mean squared activations of a model: most within a factor of ten, a few far above.
inline std::vector<float> uneven_importance(std::size_t count) {
  std::mt19937 random(3);
  std::lognormal_distribution<float> distribution(0, 1);
  std::vector<float> importance(count);
  for (float& value : importance) value = distribution(random) * (random() % 128 == 0 ? 50.0f : 1.0f);
  return importance;
}

// What the encoders minimise: each squared error times the value's importance, if any, and times
// 1 + |value| / (the root mean square of its sub-block).
inline double weighted_error(DType type, std::span<const float> values, std::span<const float> decoded,
                             std::span<const float> importance = {}) {
  const std::size_t size = type == DType::kQ2_K || type == DType::kQ3_K || type == DType::kQ6_K ||
                                   type == DType::kIQ1_M || type == DType::kIQ2_XS || type == DType::kIQ2_S
                               ? 16
                               : 32;
  double sum = 0;
  for (std::size_t first = 0; first < values.size(); first += size) {
    double squares = 0;
    for (const double value : values.subspan(first, size)) squares += value * value;
    const double rms = std::sqrt(squares / static_cast<double>(size));
    for (std::size_t i = first; i < first + size; ++i) {
      const double error = static_cast<double>(values[i]) - decoded[i];
      sum += (importance.empty() ? 1 : importance[i]) * (rms > 0 ? 1 + std::abs(values[i]) / rms : 1) *
             error * error;
    }
  }
  return sum;
}

}  // namespace weigh
