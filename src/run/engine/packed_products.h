// Matrix products in 16-bit integers, as nodes of a graph that runs on an x86 CPU.
//
// ggml multiplies unpacked rows of floats, and the experts of a mixture one token at a time. These processors
// multiply integers twice as fast, and operands that are packed once come close to that peak.
#pragma once

#include <ggml.h>

#include "integer_product.h"
#include "workspace.h"

namespace weigh::engine::packed {

// Whether multiply() can stand in for that node.
bool can_multiply(const Workspace& workspace, const ggml_tensor& product);
Tensors pack_weight(const ggml_tensor& weight);
// Gives a line of integer_product.h, in I32, for each row. Those that are narrowed already are given back.
ggml_tensor* narrow(ggml_context* context, ggml_tensor* rows);
// `rows` are narrowed, and `experts` is null unless the product has them.
ggml_tensor* multiply(ggml_context* context, const ggml_tensor& product, ggml_tensor* packed_weight,
                      ggml_tensor* rows, ggml_tensor* experts);

ggml_tensor* pack_columns(ggml_context* context, ggml_tensor* rows);
// Adds D'A to `sum`, for packed columns A and D. If they are the same, `sum` is a band of the lower half: its
// rows end at the diagonal, and what lies above that is left undefined.
ggml_tensor* add_product(ggml_context* context, ggml_tensor* sum, ggml_tensor* across, ggml_tensor* down);

}  // namespace weigh::engine::packed
