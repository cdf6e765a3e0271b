// The sum of products behind a group's parameter count, such as 3 x 8192 x 2048 x 512.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "read/model/architecture.h"
#include "read/model/model.h"

namespace weigh {

struct Multiplicand {
  std::uint64_t number = 0;
  std::string_view meaning;  // empty where only a guess could name it

  auto operator<=>(const Multiplicand&) const = default;
};
using Product = std::vector<Multiplicand>;

// `weights` are of one group. The products come largest first, and add up to the weights' parameters.
std::vector<Product> arithmetic_of(std::span<const Weight* const> weights, const Architecture& architecture);

}  // namespace weigh
