// A conversion as a list. `fit` sums the very list that `convert` runs.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "recipe/layout.h"
#include "recipe/targets.h"

namespace weigh {

struct Recipe {
  Target target;
  std::shared_ptr<const Layout> layout;
  std::vector<DType> types;  // one for each of the layout's tensors

  std::uint64_t tensor_bytes(std::size_t index) const;
  // Of all tensors, without header or padding.
  std::uint64_t bytes() const;
  std::uint64_t values() const;
};

Recipe make_recipe(const Model& model, std::shared_ptr<const Layout> layout, const Target& target);

}  // namespace weigh
