// Finds what is stored beside a packed weight's codes: its scales, zero points and settings.
#pragma once

#include <initializer_list>
#include <string_view>

#include "read/model/model.h"

namespace weigh {

// The settings of whatever quantized the model; missing when there are none.
JsonNode quantization_config(const Model& model);

// The companion of `weight` whose name ends in one of `endings`, or null.
const StoredTensor* find_companion(const Checkpoint& checkpoint, const Weight& weight,
                                   std::initializer_list<std::string_view> endings);

// The tensor in which bitsandbytes describes a 4-bit weight, or null, and the JSON in it.
const StoredTensor* quant_state_of(const Checkpoint& checkpoint, const Weight& weight);
JsonNode read_quant_state(const Checkpoint& checkpoint, const Weight& weight);

}  // namespace weigh
