// Among how many cards vLLM can split each layer. The rest of the cards take turns, as a pipeline.
#pragma once

#include <cstdint>

#include "plan/fit/quants.h"

namespace weigh {

// These set `split_unit` and `has_blocks`, for a model as it is stored and as a recipe would write it.
void limit_split(const Model& model, QuantWeights& weights);
void limit_split(const Model& model, const Recipe& recipe, QuantWeights& weights);

// The largest divisor of `cards` that vLLM accepts as --tensor-parallel-size.
std::uint64_t tensor_cards(const QuantWeights& weights, const Architecture& architecture,
                           std::uint64_t cards);

}  // namespace weigh
