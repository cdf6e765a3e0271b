#include "rounding/feedback.h"

#include <cblas.h>

#include <algorithm>
#include <span>
#include <vector>

#include "codecs/arithmetic.h"
#include "codecs/lattice.h"
#include "core/blas_lock.h"
#include "core/sizes.h"
#include "rounding/covariance.h"
#include "rounding/transposed.h"

namespace weigh {
void round_with_feedback(std::span<const float> values, const Factor& factor, Lattice& lattice) {
  const std::size_t width = factor.order.size();
  const std::size_t rows = values.size() / width;
  const std::vector<float> columns = transposed(values, rows);
  const std::vector<float> scales = transposed<float>(lattice.scales, rows);
  const std::vector<float> offsets = transposed<float>(lattice.offsets, rows);
  const LevelFinder nearest(lattice.levels);
  std::vector<std::uint8_t> codes(values.size());
  std::vector<float> errors(values.size());  // by position in the order
  std::vector<float> shifts(kPanelColumns * rows);

  for (std::size_t panel = ceil_div(width, kPanelColumns); panel-- > 0;) {
    const std::size_t start = panel * kPanelColumns;
    const std::size_t end = std::min(width, start + kPanelColumns);
    const float* weights = &factor.panels[Factor::panel_start(width, panel)];
    if (end < width) {
      const std::lock_guard lock(blas_mutex);
      cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, kPanelColumns, static_cast<int>(rows),
                  static_cast<int>(width - end), 1, weights + kPanelColumns * kPanelColumns, kPanelColumns,
                  &errors[end * rows], static_cast<int>(rows), 0, shifts.data(), static_cast<int>(rows));
    }
    for (std::size_t position = end; position-- > start;) {
      const std::span shift(&shifts[(position - start) * rows], rows);
      for (std::size_t done = position + 1; done < end; ++done)
        add_scaled({&errors[done * rows], rows}, weights[(done - start) * kPanelColumns + position - start],
                   shift);
      const float* column = &columns[factor.order[position] * rows];
      const float* scale = &scales[factor.order[position] / lattice.group * rows];
      const float* offset = &offsets[factor.order[position] / lattice.group * rows];
      std::uint8_t* code = &codes[factor.order[position] * rows];
      float* error = &errors[position * rows];
      for (std::size_t row = 0; row < rows; ++row) {
        const std::uint8_t chosen = nearest((column[row] + shift[row] - offset[row]) / scale[row]);
        error[row] = column[row] - (scale[row] * lattice.levels[chosen] + offset[row]);
        code[row] = chosen;
      }
    }
  }
  lattice.codes = transposed<std::uint8_t>(codes, width);
}

}  // namespace weigh
