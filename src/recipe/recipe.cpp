#include "recipe/recipe.h"

#include "recipe/mix.h"

namespace weigh {

std::uint64_t Recipe::tensor_bytes(std::size_t index) const {
  return stored_bytes(types[index], element_count(layout->tensors[index].view.shape));
}

std::uint64_t Recipe::bytes() const {
  std::uint64_t sum = 0;
  for (std::size_t index = 0; index < types.size(); ++index) sum = checked_add(sum, tensor_bytes(index));
  return sum;
}

std::uint64_t Recipe::values() const {
  std::uint64_t sum = 0;
  for (const OutputTensor& tensor : layout->tensors) sum = checked_add(sum, element_count(tensor.view.shape));
  return sum;
}

Recipe make_recipe(const Model& model, std::shared_ptr<const Layout> layout, const Target& target) {
  std::vector<DType> types = mix_types(*layout, model.architecture, target);
  return {target, std::move(layout), std::move(types)};
}

}  // namespace weigh
