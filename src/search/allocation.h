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

namespace weigh {

// `budget` is at least the smallest sum. Without sensitivities, the weights' own error decides.
std::vector<Encoding> allocate(const Model& model, const Layout& layout, const Importance& importance,
                               const Sensitivities& sensitivities, std::span<const EncodingChoices> choices,
                               std::uint64_t budget, const Monitor& monitor);

}  // namespace weigh
