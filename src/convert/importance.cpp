#include "convert/importance.h"

#include <algorithm>

#include "convert/view_reader.h"

namespace weigh {

std::vector<float> importance_from_norm(const Model& model, const Layout& layout,
                                        const OutputTensor& tensor) {
  if (tensor.input_norm.empty()) return {};
  std::vector<float> importance(row_length(tensor.view.shape));
  std::vector<float> part(importance.size());
  for (const std::size_t norm : tensor.input_norm) {
    read_view(model, layout.tensors[norm].view, {0, 1}, part);
    for (std::size_t column = 0; column < part.size(); ++column)
      importance[column] += part[column] * part[column];
  }
  // A damaged norm is reported when its own turn comes.
  if (!std::ranges::all_of(importance, [](float value) { return value < 1e30F; })) return {};
  return importance;
}

}  // namespace weigh
