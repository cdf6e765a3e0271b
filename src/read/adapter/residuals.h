// PiSSA and OLoRA start an adapter as a part of each weight, and take that part out of the weight. PEFT takes
// it out again whenever it loads such an adapter.
#pragma once

#include <cstdint>
#include <string_view>

#include "read/model/model.h"

namespace weigh {

// What `method`, "pissa" or "olora", takes from a matrix that has no update yet and that gets `trained`
// added.
LowRankTerm removed_part(const Model& model, std::uint32_t weight, std::string_view method,
                         const LowRankTerm& trained, bool is_transposed);

}  // namespace weigh
