// weigh diff: what differs between two models, whatever their formats.
#pragma once

#include <string>

#include "run/compare/differences.h"

namespace weigh {

DiffReport diff(const DiffRequest& request);
std::string to_json(const DiffReport& report);

}  // namespace weigh
