#include "model/model.h"

#include <algorithm>

namespace weigh {

bool is_quantized(const Model& model) {
  return std::ranges::any_of(model.weights, [&](const Weight& weight) {
    return weight.role.standing == Standing::kParameter &&
           (weight.packing.scheme != Scheme::kPlain ||
            bits_per_value(model.checkpoint.tensors[weight.tensor].type) < 16);
  });
}

View whole_view(const Weight& weight, std::uint32_t index) {
  return {weight.shape, {{index, 0, row_count(weight.shape)}}};
}

}  // namespace weigh
