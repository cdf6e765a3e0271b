// Passes over tensors' values in bounded memory, fetching ahead. For check and diff.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "read/model/model.h"
#include "read/model/view.h"

namespace weigh {

struct ModelView {
  const Model* model = nullptr;
  View view;
};

ModelView whole_weight(const Model& model, std::uint32_t index);

// Why the values cannot be read; empty when they can.
std::string reason_undecodable(const ModelView& tensor);

// Tensors of one shape, which are read in step.
using ViewGroup = std::vector<ModelView>;

// `visit` gets a group's index and the same few rows of each of its tensors, in order.
void for_each_batch(std::span<const ViewGroup> groups, const Monitor& monitor,
                    const std::function<void(std::size_t group, std::span<const std::vector<float>>)>& visit);

}  // namespace weigh
