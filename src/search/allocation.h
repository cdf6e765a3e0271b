// Chooses each tensor's encoding, for the least KL divergence within a number of bytes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "calibrate/sensitivity.h"
#include "core/monitor.h"
#include "model/model.h"
#include "recipe/encoding.h"
#include "recipe/layout.h"
#include "rounding/importance.h"
#include "search/choices.h"
#include "search/knapsack.h"

namespace weigh {

// `budget` is at least the smallest sum. Without sensitivities, the weights' own error decides.
std::vector<Encoding> allocate(const Model& model, const Layout& layout, const Importance& importance,
                               const Sensitivities& sensitivities, std::span<const EncodingChoices> choices,
                               std::uint64_t budget, const Monitor& monitor);

// Its two steps: the bytes and the loss of each choice, and the best of them within the budget.
std::vector<Options> price_choices(const Model& model, const Layout& layout, const Importance& importance,
                                   const Sensitivities& sensitivities,
                                   std::span<const EncodingChoices> choices, const Monitor& monitor);
std::vector<Encoding> cheapest_encodings(std::span<const Options> items,
                                         std::span<const EncodingChoices> choices, std::uint64_t budget);

std::vector<Encoding> encodings_of(std::span<const std::size_t> picks,
                                   std::span<const EncodingChoices> choices);

}  // namespace weigh
