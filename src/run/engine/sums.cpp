#include "sums.h"

#include <algorithm>
#include <string>

#include "packed_products.h"
#include "versions.h"

namespace weigh::engine {
namespace {

// The CPU's fast products need a multiple of so many tokens.
constexpr std::int64_t kTokenUnit = 32;
// A column's length once it is normalised: its values and their squares then suit F16.
constexpr float kColumnLength = 64;

std::int64_t band_rows_for(std::int64_t width) {
  return std::clamp<std::int64_t>(width / 512 * 64, 96, 1024);
}

// ggml's own copy takes longer than the products of a narrow matrix.
void transpose_on_cpu(ggml_tensor* columns, int thread, int threads, void* /*data*/) {
  constexpr std::int64_t kSide = 16;
  const ggml_tensor& rows = *columns->src[0];
  const std::int64_t width = rows.ne[0];
  const std::int64_t strips = columns->ne[0] / kSide;
  // Its rows are an odd number of cache lines apart.
  const std::int64_t stride = (width / kSide | 1) * kSide + 2 * kSide;
  std::vector<float> strip(kSide * stride);
  for (std::int64_t number = strips * thread / threads; number < strips * (thread + 1) / threads; ++number) {
    for (std::int64_t i = 0, row = number * kSide; i < kSide; ++i, ++row) {
      if (row < rows.ne[1]) {
        std::copy_n(static_cast<const float*>(rows.data) + row * width, width, &strip[i * stride]);
      } else {
        std::fill_n(&strip[i * stride], width, 0);
      }
    }
    float* out = static_cast<float*>(columns->data) + number * kSide;
    for (std::int64_t column = 0; column < width; ++column, out += columns->ne[0]) {
      for (std::int64_t i = 0; i < kSide; ++i) out[i] = strip[i * stride + column];
    }
  }
}

void send_rows(const ggml_tensor& tensor, std::uint64_t first_row, const Channel& channel) {
  constexpr std::size_t kMessageBytes = std::size_t{16} << 20;
  const auto step = static_cast<std::int64_t>(kMessageBytes / tensor.nb[1]) + 1;
  std::string rows;
  for (std::int64_t row = 0; row < tensor.ne[1]; row += step) {
    rows.resize(std::min(step, tensor.ne[1] - row) * tensor.nb[1]);
    ggml_backend_tensor_get(&tensor, rows.data(), row * tensor.nb[1], rows.size());
    channel.send(Message::kRows,
                 {bytes_of(SumRows{first_row + row, static_cast<std::uint64_t>(tensor.ne[0])}), rows});
  }
}

}  // namespace

// Builds the graph that adds one batch.
class Sums::Adder {
 public:
  Adder(const Workspace& workspace, const Nodes& nodes)
      : workspace_(workspace), nodes_(nodes), context_(nodes.context.get()) {}

  void add_products(const Matrix& matrix, ggml_tensor* inputs, ggml_tensor* misses) const {
    if (workspace_.packs_products()) {
      ggml_tensor* panels = packed::pack_columns(context_, inputs);
      for (ggml_tensor* band : matrix.bands) nodes_.add(packed::add_product(context_, band, panels, panels));
      if (misses != nullptr)
        nodes_.add(
            packed::add_product(context_, matrix.cross, panels, packed::pack_columns(context_, misses)));
      return;
    }
    const Columns columns = columns_of(inputs);
    for (ggml_tensor* band : matrix.bands) {
      const std::int64_t end = band->ne[0];
      add_product(band, part_of(columns, 0, end), part_of(columns, end - band->ne[1], end));
    }
    if (misses != nullptr) add_product(matrix.cross, columns, columns_of(misses));
  }

  // `routes` has a row for each of the sum's, which says how often each input counts there.
  void add_squares(ggml_tensor* sum, ggml_tensor* inputs, ggml_tensor* routes) const {
    const Columns columns = columns_of(inputs);
    add_product(sum,
                {ggml_sqr(context_, columns.values),
                 columns.scales == nullptr ? nullptr : ggml_sqr(context_, columns.scales)},
                {routes, nullptr});
  }

  std::int64_t padded(std::int64_t rows) const {
    return workspace_.has_gpu() ? rows : (rows + kTokenUnit - 1) / kTokenUnit * kTokenUnit;
  }

 private:
  struct Columns {
    ggml_tensor* values;  // a row for each column
    ggml_tensor* scales;  // of each; null for ones
  };

  Columns columns_of(ggml_tensor* rows) const {
    if (!workspace_.has_gpu()) {
      return {ggml_custom_4d(context_, GGML_TYPE_F32, padded(rows->ne[1]), rows->ne[0], 1, 1, &rows, 1,
                             transpose_on_cpu, GGML_N_TASKS_MAX, nullptr),
              nullptr};
    }
    // GPUs may narrow the factors of a product to F16, which outliers would overflow.
    ggml_tensor* values = ggml_cont(context_, ggml_transpose(context_, rows));
    ggml_tensor* lengths = ggml_sqrt(context_, ggml_sum_rows(context_, ggml_sqr(context_, values)));
    ggml_tensor* scales = ggml_scale_bias(context_, lengths, 1 / kColumnLength, 1e-15F);
    return {ggml_div(context_, values, scales), scales};
  }

  Columns part_of(const Columns& columns, std::int64_t first, std::int64_t end) const {
    const auto view = [&](ggml_tensor* all) {
      return all == nullptr
                 ? nullptr
                 : ggml_view_2d(context_, all, all->ne[0], end - first, all->nb[1], first * all->nb[1]);
    };
    return {view(columns.values), view(columns.scales)};
  }

  void add_product(ggml_tensor* sum, const Columns& across, const Columns& down) const {
    ggml_tensor* product = ggml_mul_mat(context_, across.values, down.values);
    if (workspace_.has_gpu()) accumulate_in_f32(product);
    if (across.scales != nullptr)
      product = ggml_mul(context_, product, ggml_reshape_1d(context_, across.scales, across.scales->ne[1]));
    if (down.scales != nullptr) product = ggml_mul(context_, product, down.scales);
    nodes_.add(ggml_add_inplace(context_, sum, product));
  }

  const Workspace& workspace_;
  const Nodes& nodes_;
  ggml_context* context_;
};

Sums::Sums(const Workspace& workspace, const Tap& tap, const Sizes& sizes)
    : workspace_(workspace),
      tap_(tap),
      sizes_(sizes),
      band_rows_(band_rows_for(sizes.width)),
      tensors_(tap.hessians * (sizes.width / band_rows_ + 2) + 1),
      matrices_(tap.hessians),
      counts_(1 + sizes.matrices) {
  const auto make = [&](std::int64_t columns, std::int64_t rows) {
    return ggml_new_tensor_2d(tensors_.context.get(), GGML_TYPE_F32, columns, rows);
  };
  for (Matrix& matrix : matrices_) {
    for (std::int64_t start = 0; start < sizes.width; start += band_rows_) {
      const std::int64_t end = std::min(sizes.width, start + band_rows_);
      matrix.bands.push_back(make(end, end - start));
    }
    if (sizes.outputs > 0) matrix.cross = make(sizes.width, sizes.outputs);
  }
  if (tap.has_squares != 0) squares_ = make(sizes.width, std::ssize(counts_));
  workspace.allocate(tensors_);
}

std::size_t Sums::nodes() const { return 64 + tap_.hessians * (40 + 12 * (sizes_.width / band_rows_ + 1)); }

void Sums::add(ggml_tensor* inputs, ggml_tensor* misses, std::span<const std::int32_t> targets,
               ggml_backend_sched* scheduler) {
  const Nodes nodes(this->nodes());
  ggml_context* context = nodes.context.get();
  const Adder adder(workspace_, nodes);
  const std::int64_t rows = inputs->ne[1];
  const std::size_t uses = targets.size() / rows;
  std::vector<std::vector<std::int32_t>> routed(sizes_.matrices);
  for (std::size_t i = 0; i < targets.size(); ++i)
    routed.at(targets[i]).push_back(static_cast<std::int32_t>(i / uses));
  counts_.front() += static_cast<double>(rows);
  for (std::size_t i = 0; i < routed.size(); ++i) counts_[1 + i] += static_cast<double>(routed[i].size());

  std::vector<ggml_tensor*> picks(routed.size());
  for (std::size_t i = 0; i < matrices_.size(); ++i) {
    const std::size_t at = tap_.first_matrix + i;
    if (tap_.is_split == 0) {
      adder.add_products(matrices_[i], inputs, misses);
    } else if (!routed.at(at).empty()) {
      picks[at] = ggml_new_tensor_1d(context, GGML_TYPE_I32, std::ssize(routed[at]));
      ggml_set_input(picks[at]);
      adder.add_products(matrices_[i], ggml_get_rows(context, inputs, picks[at]),
                         misses == nullptr ? nullptr : ggml_get_rows(context, misses, picks[at]));
    }
  }
  ggml_tensor* routes = nullptr;
  ggml_tensor* peaks = nullptr;
  if (squares_ != nullptr) {
    routes = ggml_new_tensor_2d(context, GGML_TYPE_F32, adder.padded(rows), squares_->ne[1]);
    ggml_set_input(routes);
    adder.add_squares(squares_, inputs, routes);
    const auto width = static_cast<int>(sizes_.width);
    peaks = ggml_pool_2d(context, ggml_abs(context, inputs), GGML_OP_POOL_MAX, width, 1, width, 1, 0, 0);
    ggml_set_output(peaks);
    nodes.add(peaks);
  }

  nodes.allocate(scheduler);
  for (std::size_t i = 0; i < picks.size(); ++i) {
    if (picks[i] != nullptr) ggml_backend_tensor_set(picks[i], routed[i].data(), 0, ggml_nbytes(picks[i]));
  }
  if (routes != nullptr) {
    std::vector<float> ones(ggml_nelements(routes));
    std::fill_n(ones.begin(), rows, 1);
    for (std::size_t i = 0; i < targets.size(); ++i) ones[(1 + targets[i]) * routes->ne[0] + i / uses] += 1;
    ggml_backend_tensor_set(routes, ones.data(), 0, ggml_nbytes(routes));
  }
  nodes.compute(scheduler);
  if (peaks == nullptr) return;
  std::vector<float> largest(rows);
  ggml_backend_tensor_get(peaks, largest.data(), 0, ggml_nbytes(peaks));
  peak_ = std::max(peak_, std::ranges::max(largest));
}

void Sums::send(SumPart part, std::uint64_t matrix, const Channel& channel) const {
  if (part == SumPart::kHessian) {
    for (const ggml_tensor* band : matrices_.at(matrix - tap_.first_matrix).bands)
      send_rows(*band, band->ne[0] - band->ne[1], channel);
  } else if (part == SumPart::kCounts) {
    std::vector<float> values(counts_.begin(), counts_.end());
    values.push_back(peak_);
    channel.send(Message::kRows, {bytes_of(SumRows{0, values.size()}), bytes_of_all(std::span(values))});
  } else if (const ggml_tensor* sum =
                 part == SumPart::kCross ? matrices_.at(matrix - tap_.first_matrix).cross : squares_) {
    send_rows(*sum, 0, channel);
  }
}

}  // namespace weigh::engine
