// Tells whether two weights hold the same values, as a tied head and its embedding should.
#pragma once

#include <cstdint>

#include "base/core/monitor.h"
#include "read/model/model.h"

namespace weigh {

enum class Thoroughness : std::uint8_t {
  kSampled,  // a few rows, for a command that promises to read next to nothing
  kWhole,
};

// False if either cannot be decoded.
bool have_same_values(const Model& model, const Weight& a, const Weight& b, Thoroughness thoroughness,
                      const Monitor& monitor);

}  // namespace weigh
