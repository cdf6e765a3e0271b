// The quants of a model that others have put on the Hub, as far as they fit.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plan/fit/choice.h"
#include "read/source/source.h"

namespace weigh {

// The best file of each of the most used repositories. `planned` are weigh's own quants for `setting`.
std::vector<ReadyMade> find_ready_made(const Source& source, std::span<const FitOption> planned,
                                       const Setting& setting, const Latitude& latitude,
                                       const NetworkHooks& network);

}  // namespace weigh
