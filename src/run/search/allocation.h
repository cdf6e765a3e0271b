// Chooses each tensor's encoding, for the least KL divergence within a number of bytes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/core/monitor.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "read/model/model.h"
#include "run/calibrate/sensitivity.h"
#include "run/search/choices.h"
#include "run/search/knapsack.h"
#include "write/rounding/importance.h"

namespace weigh {

// The bytes and the loss of each choice. Without sensitivities, the weights' own error decides.
std::vector<Options> price_choices(const Model& model, const Layout& layout, const Importance& importance,
                                   const Sensitivities& sensitivities,
                                   std::span<const EncodingChoices> choices, const Monitor& monitor);
// The best of them within `budget`, which is at least the smallest sum.
std::vector<Encoding> cheapest_encodings(std::span<const Options> items,
                                         std::span<const EncodingChoices> choices, std::uint64_t budget);

std::vector<Encoding> encodings_of(std::span<const std::size_t> picks,
                                   std::span<const EncodingChoices> choices);

}  // namespace weigh
