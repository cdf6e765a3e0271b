// Where a model can be cut into slices of layers that llama.cpp runs one after another.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "read/model/architecture.h"

namespace weigh {

struct LayerRange {
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const { return end - first; }
};

// Empty if slices give the whole model's result. Otherwise it follows "since".
std::string obstacle_to_slicing(const Architecture& architecture);

// The shortest that are possible: one range, for a model with an obstacle.
std::vector<LayerRange> plan_slices(const Architecture& architecture);

// The layers in the longest of them.
std::uint64_t deepest_slice(const Architecture& architecture);

// About what that one takes, of a model of `model_bytes`.
std::uint64_t slice_bytes(const Architecture& architecture, std::uint64_t model_bytes);

}  // namespace weigh
