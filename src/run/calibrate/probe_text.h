// The text on which versions of a model are compared, to choose types for a size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "run/calibrate/calibration.h"
#include "run/calibrate/effort.h"
#include "run/runner/texts.h"

namespace weigh {

// Tokens with hardly any context behave unlike the rest.
inline constexpr std::size_t kFirstProbed = 8;

struct ProbeText {
  std::vector<Window> windows;
  bool is_whole = false;  // otherwise each window is joined from short excerpts

  // A longer context makes queries, keys and the middle layers matter more, and users' contexts are long.
  std::size_t first_scored(std::size_t window) const {
    return is_whole ? windows[window].size() / 2 : kFirstProbed;
  }
};

// The two get different tokens, unless there are too few.
enum class ProbeUse : std::uint8_t { kSensitivity, kContest };

ProbeText probe_text(const Calibration& calibration, const Effort& effort, ProbeUse use,
                     const Architecture& architecture);

}  // namespace weigh
