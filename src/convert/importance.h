// How much an error in each column of a matrix matters: the mean square of the input that it multiplies.
#pragma once

#include <vector>

#include "recipe/layout.h"

namespace weigh {

// An estimate that needs no data: a norm's output has about the mean square scale^2 + bias^2. Empty for a
// matrix that no norm feeds.
std::vector<float> importance_from_norm(const Model& model, const Layout& layout, const OutputTensor& tensor);

}  // namespace weigh
