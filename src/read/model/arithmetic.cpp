#include "read/model/arithmetic.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "base/core/sizes.h"
#include "read/model/architecture.h"
#include "read/model/census.h"
#include "read/model/roles.h"

namespace weigh {
namespace {

std::uint64_t value_of(const Product& product) {
  std::uint64_t value = 1;
  for (const Multiplicand& factor : product) value *= factor.number;
  return value;
}

// Experts are stored one by one or fused, with gate and up apart or joined. All come to the same product,
// which is returned if there is one; its weights are then taken out of `weights`.
Product take_expert_matrices(std::vector<const Weight*>& weights, const Architecture& model) {
  const std::uint64_t matrix = checked_mul(model.hidden, model.expert_width);
  if (matrix == 0 || model.experts == 0) return {};
  const auto holds_matrices = [&](const Weight* weight) { return parameters_of(*weight) % matrix == 0; };
  std::uint64_t matrices = 0;
  for (const Weight* weight : weights)
    matrices += holds_matrices(weight) ? parameters_of(*weight) / matrix : 0;
  if (matrices == 0 || matrices % model.experts != 0) return {};
  std::erase_if(weights, holds_matrices);
  return {{matrices / model.experts, "matrices"},
          {model.hidden, "hidden"},
          {model.expert_width, "width"},
          {model.experts, "experts"}};
}

// What a matrix of this group maps the hidden state to or from. Attention's sizes coincide too often to tell.
std::string_view other_side(Group group, std::uint64_t length, const Architecture& model) {
  if (group == Group::kMlp || group == Group::kSharedExpert) return "width";
  if (group == Group::kRouter) return length == model.experts ? "experts" : "";
  const bool is_table = group == Group::kEmbedding || group == Group::kOutputHead;
  return is_table && length == model.vocabulary ? "vocabulary" : "";
}

Product product_of(Group group, const Shape& sides, std::uint64_t count, const Architecture& model) {
  Product product;
  if (count > 1 || sides.empty())
    product.push_back({count, sides.size() == 2 ? "matrices" : sides.size() == 1 ? "vectors" : ""});
  const bool has_hidden = sides.size() <= 2 && std::ranges::count(sides, model.hidden) > 0;
  const std::uint64_t other = !has_hidden ? 0 : sides.front() == model.hidden ? sides.back() : sides.front();
  if (has_hidden && sides.size() == 1 && group == Group::kNorm) {
    product.push_back({model.hidden, "hidden"});
  } else if (has_hidden && sides.size() == 2 && !other_side(group, other, model).empty()) {
    product.insert(product.end(), {{model.hidden, "hidden"}, {other, other_side(group, other, model)}});
  } else {
    for (const std::uint64_t side : sides) product.push_back({side});
  }
  return product;
}

}  // namespace

std::vector<Product> arithmetic_of(std::span<const Weight* const> weights, const Architecture& architecture) {
  std::vector<const Weight*> rest(weights.begin(), weights.end());
  std::erase_if(rest, [](const Weight* weight) { return parameters_of(*weight) == 0; });
  if (rest.empty()) return {};
  const Group group = rest.front()->role.group;
  std::vector<Product> products;
  if (group == Group::kExperts) products.push_back(take_expert_matrices(rest, architecture));
  std::erase(products, Product());

  std::map<Shape, std::uint64_t> counts;  // a matrix and its transpose are alike
  for (const Weight* weight : rest) {
    Shape sides = weight->shape;
    std::erase(sides, 1);
    std::ranges::sort(sides, std::greater());
    ++counts[sides];
  }
  for (const auto& [sides, count] : counts) products.push_back(product_of(group, sides, count, architecture));
  std::ranges::sort(products, std::greater(),
                    [](const Product& product) { return std::pair(value_of(product), product); });
  return products;
}

}  // namespace weigh
