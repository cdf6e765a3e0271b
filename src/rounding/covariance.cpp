#include "rounding/covariance.h"

#include <cblas.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "core/blas_lock.h"

namespace weigh {

extern "C" void spotrf_(const char* half, const int* size, float* matrix, const int* stride, int* fault,
                        std::size_t half_length);

namespace {

float median_of(std::vector<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

Factor Factor::with_columns_scaled(std::span<const float> scales) const {
  Factor scaled = *this;
  float* entry = scaled.panels.data();
  for (std::size_t start = 0; start < order.size(); start += kPanelColumns) {
    std::array<float, kPanelColumns> own{};
    for (std::size_t j = start; j < std::min(order.size(), start + kPanelColumns); ++j)
      own[j - start] = scales[order[j]];
    for (std::size_t i = start; i < order.size(); ++i) {
      const float inverse = 1 / scales[order[i]];
      for (const float scale : own) *entry++ *= scale * inverse;
    }
  }
  return scaled;
}

void Covariance::add(std::span<const float> rows) {
  constexpr std::size_t kTile = 96;
  if (rows.empty()) return;
  const auto count = static_cast<int>(rows.size() / width_);
  const auto width = static_cast<int>(width_);
  const std::lock_guard lock(blas_mutex);
  for (std::size_t start = 0; start < width_; start += kTile) {
    const std::size_t end = std::min(width_, start + kTile);
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, static_cast<int>(end - start), static_cast<int>(end),
                count, 1, &rows[start], width, rows.data(), width, 1, &sums_[start * width_], width);
  }
  count_ += count;
}

Factor Covariance::factor(bool is_looked_up) const {
  const std::size_t n = width_;
  std::vector<float> diagonal(n);
  for (std::size_t i = 0; i < n; ++i) diagonal[i] = sums_[i * n + i];
  const float floor = std::max(median_of(diagonal), 1e-20F) * (is_looked_up ? 0.5F : 0.01F);
  Factor result(n);
  std::iota(result.order.begin(), result.order.end(), 0);
  std::ranges::stable_sort(result.order, {}, [&](std::uint32_t column) { return diagonal[column]; });
  std::vector<float> deviations(n);
  for (std::size_t i = 0; i < n; ++i) deviations[i] = std::sqrt(diagonal[result.order[i]] + floor);

  // Correlations, which floats can factor however the inputs' sizes differ. The fewer tokens there are for
  // each column, the less they are trusted.
  std::vector<float> lower(n * n);
  const auto size = static_cast<int>(n);
  float damping = 0.15F + 0.5F * static_cast<float>(n) / static_cast<float>(count_ + 1);
  for (int fault = 1; fault != 0; damping *= 4) {
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        const auto [low, high] = std::minmax(result.order[i], result.order[j]);
        lower[i * n + j] =
            damping > 1000 ? 0 : sums_[high * n + low] / deviations[i] / deviations[j] / (1 + damping);
      }
      lower[i * n + i] = 1;
    }
    const std::lock_guard lock(blas_mutex);
    spotrf_("U", &size, lower.data(), &size, &fault, 1);
  }
  for (std::size_t j = 0; j < n; ++j) {
    const float pivot = lower[j * n + j] * deviations[j];
    result.costs[result.order[j]] = pivot * pivot;
    result.energies[result.order[j]] = deviations[j] * deviations[j];
    float* column = &result.panels[Factor::panel_start(n, j / kPanelColumns) + j % kPanelColumns];
    for (std::size_t i = j + 1; i < n; ++i)
      column[(i - j / kPanelColumns * kPanelColumns) * kPanelColumns] =
          lower[i * n + j] * deviations[i] / pivot;
  }
  return result;
}

}  // namespace weigh
