// Tells whether a model's weights are those of an earlier run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/model.h"

namespace weigh {

// Empty when nothing would tell that they changed, and so nothing may be reused.
std::optional<std::uint64_t> source_fingerprint(const Model& model, const std::string& revision);

}  // namespace weigh
