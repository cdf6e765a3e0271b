#include "run/compare/differences.h"

#include <algorithm>

namespace weigh {

std::vector<std::string> TensorDiff::changes() const {
  if (!a || !b) return {a ? "removed" : "added"};
  std::vector<std::string> found;
  if (a->shape != b->shape) found.emplace_back("shape");
  if (a->type != b->type) found.emplace_back("type");
  if (a->bytes != b->bytes) found.emplace_back("size");
  if (error && error->changed > 0) found.emplace_back("values");
  return found;
}

bool DiffReport::differs() const {
  return !metadata.empty() || !tokenizer.empty() || !chat_templates.empty() ||
         std::ranges::any_of(tensors, [](const TensorDiff& tensor) { return !tensor.changes().empty(); });
}

}  // namespace weigh
