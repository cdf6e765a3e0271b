#include "squares.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "devices.h"

namespace weigh::engine {
namespace {

constexpr std::int64_t kBandRows = 1024;

ggml_context_ptr context_for(std::size_t tensors) {
  return ggml_context_ptr(
      ggml_init({tensors * ggml_tensor_overhead() + ggml_graph_overhead(), nullptr, true}));
}

void require(bool holds) {
  if (!holds) throw std::runtime_error("the GPU has no room for a covariance");
}

// GPUs narrow the factors of a product to 16 bits, which outliers would overflow.
std::vector<float> column_peaks(std::span<const float> rows, std::size_t width) {
  std::vector<float> peaks(width, 1e-12F);
  for (std::size_t start = 0; start < rows.size(); start += width) {
    for (std::size_t i = 0; i < width; ++i) peaks[i] = std::max(peaks[i], std::abs(rows[start + i]));
  }
  return peaks;
}

}  // namespace

Squares::Sum& Squares::sum_of(std::uint64_t number, std::int64_t width) {
  if (!backend_) {
    require(first_gpu() != nullptr);
    backend_.reset(ggml_backend_dev_init(first_gpu(), nullptr));
    require(backend_ != nullptr);
    scratch_.reset(ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend_.get())));
  }
  if (const auto found = sums_.find(number); found != sums_.end()) return found->second;
  Sum sum{context_for(width / kBandRows + 1), nullptr, {}};
  for (std::int64_t start = 0; start < width; start += kBandRows) {
    const std::int64_t end = std::min(width, start + kBandRows);
    sum.bands.push_back(ggml_new_tensor_2d(sum.context.get(), GGML_TYPE_F32, end, end - start));
  }
  sum.buffer.reset(ggml_backend_alloc_ctx_tensors(sum.context.get(), backend_.get()));
  require(sum.buffer != nullptr);
  ggml_backend_buffer_clear(sum.buffer.get(), 0);
  return sums_[number] = std::move(sum);
}

void Squares::add(std::uint64_t number, std::span<const float> rows, std::int64_t width) {
  const Sum& sum = sum_of(number, width);
  const std::int64_t count = std::ssize(rows) / width;
  const ggml_context_ptr owner = context_for(8 * (sum.bands.size() + 1));
  ggml_context* context = owner.get();
  ggml_cgraph* graph = ggml_new_graph(context);
  ggml_tensor* inputs = ggml_new_tensor_2d(context, GGML_TYPE_F32, width, count);
  ggml_tensor* peaks = ggml_new_tensor_1d(context, GGML_TYPE_F32, width);
  ggml_set_input(inputs);
  ggml_set_input(peaks);
  ggml_tensor* columns = ggml_cont(context, ggml_transpose(context, ggml_div(context, inputs, peaks)));
  for (ggml_tensor* band : sum.bands) {
    const std::int64_t end = band->ne[0];
    const std::int64_t height = band->ne[1];
    const auto start = static_cast<std::size_t>(end - height);
    ggml_tensor* product =
        ggml_mul_mat(context, ggml_view_2d(context, columns, count, end, columns->nb[1], 0),
                     ggml_view_2d(context, columns, count, height, columns->nb[1], start * columns->nb[1]));
    product = ggml_mul(context, product, ggml_view_1d(context, peaks, end, 0));
    product = ggml_mul(context, product,
                       ggml_view_2d(context, peaks, 1, height, sizeof(float), start * sizeof(float)));
    ggml_build_forward_expand(graph, ggml_add_inplace(context, band, product));
  }
  require(ggml_gallocr_alloc_graph(scratch_.get(), graph));
  ggml_backend_tensor_set(inputs, rows.data(), 0, rows.size_bytes());
  ggml_backend_tensor_set(peaks, column_peaks(rows, width).data(), 0, ggml_nbytes(peaks));
  require(ggml_backend_graph_compute(backend_.get(), graph) == GGML_STATUS_SUCCESS);
}

void Squares::send(std::uint64_t number, const Channel& channel) {
  for (const ggml_tensor* band : sums_.at(number).bands) {
    std::string rows(ggml_nbytes(band), '\0');
    ggml_backend_tensor_get(band, rows.data(), 0, rows.size());
    for (std::int64_t row = 0; row < band->ne[1]; ++row) {
      const std::size_t length = band->ne[0] - band->ne[1] + row + 1;
      channel.send(Message::kRows,
                   {std::string_view(rows).substr(row * band->nb[1], length * sizeof(float))});
    }
  }
  sums_.erase(number);
}

}  // namespace weigh::engine
