// Lays an adapter's low-rank products onto stored weights, whichever of the two has its experts fused.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "read/adapter/adapter.h"
#include "read/adapter/changes.h"
#include "read/model/model.h"

namespace weigh {

// The product as the adapter holds it, with the name of the weight that it is for.
struct LowRankProduct {
  std::string name;
  LowRankTerm term;
  std::uint64_t inputs = 0;
  bool is_stack = false;  // of all of a layer's experts
};

// The change's tensors are indices into the model's by now.
LowRankProduct read_product(const Model& model, const Adapter& adapter, const std::string& name,
                            const Change& change, const Weight& target);

// True if the weight's matrices are [inputs, outputs].
bool is_stored_transposed(const Model& model, const Adapter& adapter, const Weight& weight);

// The part of the product that falls on `weight`, if any does. Throws if their shapes disagree.
std::optional<LowRankTerm> term_for(const Model& model, const LowRankProduct& product, const Weight& weight,
                                    bool is_transposed);

}  // namespace weigh
