#include "write/rounding/global_scales.h"

#include <fmt/format.h>
#include <tbb/parallel_for_each.h>

#include <algorithm>
#include <cmath>

#include "base/core/text.h"
#include "plan/recipe/fused_sets.h"
#include "read/decode/view_reader.h"
#include "write/rounding/nvfp4.h"

namespace weigh {
namespace {

// Other texts bring larger inputs, which would be clipped. E4M3 has range to spare at the small end.
constexpr float kInputHeadroom = 2;

struct Matrix {
  OutputTensor* tensor;
  std::uint64_t number;  // in a stack
  std::string set;
  float peak = 0;
};

// A value that is not finite is left for its own rows to report.
float peak_of(const Model& model, const Matrix& matrix, const Monitor& monitor) {
  const View& view = matrix.tensor->view;
  const std::uint64_t height = rows_per_matrix(view.shape);
  const std::uint64_t width = row_length(view.shape);
  const std::uint64_t step = std::max<std::uint64_t>(kMiB / width, 1);
  std::vector<float> values;
  float peak = 0;
  for (std::uint64_t row = 0; row < height; row += step) {
    throw_if_cancelled(monitor.cancel);
    values.resize(std::min(step, height - row) * width);
    read_view(model, view, {matrix.number * height + row, values.size() / width}, values);
    for (const float value : values) peak = std::isfinite(value) ? std::max(peak, std::abs(value)) : peak;
  }
  return peak;
}

// A matrix that llama.cpp runs in another form takes the largest of its layer.
float input_peak_of(const OutputTensor& tensor, const std::map<std::string, float>& peaks) {
  if (const auto found = peaks.find(tensor.measured_name()); found != peaks.end()) return found->second;
  const std::string layer = fmt::format("blk.{}.", tensor.layer);
  float peak = 1;
  for (auto entry = peaks.lower_bound(layer); entry != peaks.end() && entry->first.starts_with(layer);
       ++entry)
    peak = std::max(peak, entry->second);
  return peak;
}

}  // namespace

void set_global_scales(const Model& model, Layout& layout, std::span<const Encoding> encodings,
                       const std::map<std::string, float>& input_peaks, const Monitor& monitor) {
  std::vector<Matrix> matrices;
  for (std::size_t i = 0; i < encodings.size(); ++i) {
    if (encodings[i].method != Method::kNvfp4) continue;
    OutputTensor& tensor = layout.tensors[i];
    const std::string set = fused_member(tensor.name).value_or(FusedMember{tensor.name}).set;
    tensor.global_scales.resize(row_count(tensor.view.shape) / rows_per_matrix(tensor.view.shape));
    for (std::uint64_t number = 0; number < tensor.global_scales.size(); ++number)
      matrices.push_back({&tensor, number, replace_all(set, "{}", std::to_string(number))});
  }
  monitor.announce(Stage::kPlanning, "finding each matrix's largest weight");
  tbb::parallel_for_each(matrices, [&](Matrix& matrix) { matrix.peak = peak_of(model, matrix, monitor); });
  std::map<std::string_view, std::pair<float, float>> peaks;  // of the weights and the inputs
  for (const Matrix& matrix : matrices) {
    auto& [weight, input] = peaks[matrix.set];
    weight = std::max(weight, matrix.peak);
    input = std::max({input, input_peak_of(*matrix.tensor, input_peaks), 0x1p-20F});
  }
  for (const Matrix& matrix : matrices) {
    const auto [weight, input] = peaks.at(matrix.set);
    matrix.tensor->global_scales[matrix.number] = {nvfp4_global_scale(weight),
                                                   448 * 6 / (kInputHeadroom * input)};
  }
}

}  // namespace weigh
