// Adds cache and buffers to a quant's weights, and compares the sum with a device.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/core/sizes.h"
#include "plan/fit/devices.h"
#include "plan/fit/overhead.h"
#include "plan/fit/quants.h"
#include "plan/fit/results.h"
#include "plan/fit/workload.h"
#include "read/model/architecture.h"

namespace weigh {

// No over the memory, tight with under a tenth of it free.
Verdict verdict_for(std::uint64_t needed_bytes, std::uint64_t memory_bytes);

FitOption plan_option(QuantWeights weights, const Architecture& architecture, const Setting& asked);

// The least that one token takes, at the start of a sequence or with its context full. The device must have a
// bandwidth.
double token_seconds(const FitOption& option, const Architecture& architecture, const Setting& setting,
                     bool is_full);

}  // namespace weigh
