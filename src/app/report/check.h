// weigh check: whether a model is whole and consistent.
#pragma once

#include <string>

#include "run/compare/findings.h"

namespace weigh {

// Local files that cannot be read fail the first check. A remote model throws instead, since the fault may
// be the network's.
CheckReport check(const CheckRequest& request);
std::string to_json(const CheckReport& report);

}  // namespace weigh
