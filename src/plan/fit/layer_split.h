// Deals the layers on the GPU out to several cards, in order, as llama.cpp's --tensor-split does.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/fit/plan.h"

namespace weigh {

bool splits_layers(const Setting& setting);

// That of the fullest card, under the best split.
Verdict verdict_of_split(const FitOption& option, const Setting& setting);

// How many layers each card takes, so that the fullest is as empty as it can be.
std::vector<std::uint64_t> balanced_split(const FitOption& option, const Setting& setting);

}  // namespace weigh
