#include "packed_products.h"

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace weigh::engine::packed {
namespace {

template <typename Item>
Item* row_of(const ggml_tensor& tensor, std::int64_t row) {
  const std::int64_t plane = row / tensor.ne[1];
  return reinterpret_cast<Item*>(static_cast<char*>(tensor.data) + row % tensor.ne[1] * tensor.nb[1] +
                                 plane % tensor.ne[2] * tensor.nb[2] + plane / tensor.ne[2] * tensor.nb[3]);
}

void run_narrow(ggml_tensor* out, int thread, int threads, void* /*data*/) {
  const ggml_tensor& values = *out->src[0];
  const std::int64_t rows = ggml_nrows(out);
  for (std::int64_t row = rows * thread / threads; row < rows * (thread + 1) / threads; ++row)
    narrow_line(std::span(row_of<const float>(values, row), values.ne[0]), row_of<Entry>(*out, row));
}

void run_multiply(ggml_tensor* out, int thread, int threads, void* /*data*/) {
  const ggml_tensor& weight = *out->src[0];
  const ggml_tensor& inputs = *out->src[1];
  const ggml_tensor* experts = out->src[2];
  std::vector<std::vector<Row>> routed(weight.ne[2]);
  for (std::int64_t row = 0; row < ggml_nrows(out); ++row) {
    // With experts, a token has a row for each that it uses, and an input for each or for all.
    const std::int64_t token = row / out->ne[1];
    const std::int64_t use = row % out->ne[1];
    routed[experts == nullptr ? 0 : row_of<const std::int32_t>(*experts, token)[use]].push_back(
        {row_of<const Entry>(inputs, token * inputs.ne[1] + use % inputs.ne[1]), row_of<float>(*out, row)});
  }
  Share share(thread, threads);
  for (std::int64_t matrix = 0; matrix < weight.ne[2]; ++matrix)
    share.multiply({routed[matrix], 1, row_of<const Entry>(weight, matrix * weight.ne[1]), out->ne[0],
                    inputs.ne[0], false, out->ne[0]});
}

void run_pack_columns(ggml_tensor* out, int thread, int threads, void* /*data*/) {
  const ggml_tensor& rows = *out->src[0];
  narrow_columns(row_of<const float>(rows, 0), rows.ne[1], rows.ne[0], row_of<Entry>(*out, 0), thread,
                 threads);
}

void run_add_product(ggml_tensor* sum, int thread, int threads, void* /*data*/) {
  const ggml_tensor& across = *sum->src[1];
  const ggml_tensor& down = *sum->src[2];
  const std::int64_t first = &across == &down ? sum->ne[0] - sum->ne[1] : 0;
  std::vector<Row> rows(sum->ne[1]);
  for (std::int64_t i = 0; i < sum->ne[1]; ++i)
    rows[i] = {row_of<const Entry>(down, (first + i) / kPanelLines) + (first + i) % kPanelLines,
               row_of<float>(*sum, i)};
  Share(thread, threads)
      .multiply({rows, kPanelLines, row_of<const Entry>(across, 0), sum->ne[0], across.ne[0] / kPanelLines,
                 true, &across == &down ? first : sum->ne[0]});
}

// It has the rows of `shape`, in another length.
ggml_tensor* node_like(ggml_context* context, ggml_type type, std::int64_t length, const ggml_tensor& shape,
                       std::span<ggml_tensor*> sources, ggml_custom_op_t run) {
  return ggml_custom_4d(context, type, length, shape.ne[1], shape.ne[2], shape.ne[3], sources.data(),
                        static_cast<int>(sources.size()), run, GGML_N_TASKS_MAX, nullptr);
}

}  // namespace

bool can_multiply(const Workspace& workspace, const ggml_tensor& product) {
  if (!workspace.packs_products()) return false;
  if (product.op != GGML_OP_MUL_MAT && product.op != GGML_OP_MUL_MAT_ID) return false;
  const ggml_tensor& weight = *product.src[0];
  const ggml_tensor& inputs = *product.src[1];
  return weight.op == GGML_OP_NONE && is_weight(weight.buffer) &&
         (weight.type == GGML_TYPE_BF16 || weight.type == GGML_TYPE_F16) &&
         (product.op == GGML_OP_MUL_MAT_ID || ggml_is_matrix(&weight)) && inputs.type == GGML_TYPE_F32 &&
         inputs.nb[0] == sizeof(float) && !ggml_is_empty(&product);
}

Tensors pack_weight(const ggml_tensor& weight) {
  const std::int64_t entries = entries_for(weight.ne[0]);
  Tensors own(1);
  const ggml_tensor& packed = *ggml_new_tensor_3d(own.context.get(), GGML_TYPE_I32, entries * kPanelLines,
                                                  panels_for(weight.ne[1]), weight.ne[2]);
  allocate_on_host(own);
  std::vector<float> values(weight.ne[0]);
  std::vector<Entry> lines(entries * kPanelLines);
  for (std::int64_t panel = 0; panel < ggml_nrows(&packed); ++panel) {
    const std::int64_t top = panel % packed.ne[1] * kPanelLines;
    for (std::int64_t line = 0; line < kPanelLines && top + line < weight.ne[1]; ++line) {
      ggml_get_type_traits(weight.type)
          ->to_float(row_of<const char>(weight, panel / packed.ne[1] * weight.ne[1] + top + line),
                     values.data(), weight.ne[0]);
      narrow_line(values, &lines[line * entries]);
    }
    auto* out = row_of<Entry>(packed, panel);
    for (std::int64_t at = 0; at < entries; ++at) {
      for (std::int64_t line = 0; line < kPanelLines; ++line) *out++ = lines[line * entries + at];
    }
  }
  return own;
}

ggml_tensor* narrow(ggml_context* context, ggml_tensor* rows) {
  if (rows->type == GGML_TYPE_I32) return rows;
  return node_like(context, GGML_TYPE_I32, entries_for(rows->ne[0]), *rows, {&rows, 1}, run_narrow);
}

ggml_tensor* multiply(ggml_context* context, const ggml_tensor& product, ggml_tensor* packed_weight,
                      ggml_tensor* rows, ggml_tensor* experts) {
  std::array sources{packed_weight, rows, experts};
  return node_like(context, GGML_TYPE_F32, product.ne[0], product,
                   std::span(sources).first(experts == nullptr ? 2 : 3), run_multiply);
}

ggml_tensor* pack_columns(ggml_context* context, ggml_tensor* rows) {
  return ggml_custom_4d(context, GGML_TYPE_I32, entries_for(rows->ne[1]) * kPanelLines,
                        panels_for(rows->ne[0]), 1, 1, &rows, 1, run_pack_columns, GGML_N_TASKS_MAX, nullptr);
}

ggml_tensor* add_product(ggml_context* context, ggml_tensor* sum, ggml_tensor* across, ggml_tensor* down) {
  std::array sources{across, down};
  return ggml_custom_inplace(context, sum, sources.data(), sources.size(), run_add_product, GGML_N_TASKS_MAX,
                             nullptr);
}

}  // namespace weigh::engine::packed
