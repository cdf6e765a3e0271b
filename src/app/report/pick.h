// weigh pick: makes and measures quants that fit, and keeps the lightest that passes.
#pragma once

#include <string>

#include "app/pick/request.h"

namespace weigh {

PickReport pick(const PickRequest& request);
std::string to_json(const PickReport& report);

}  // namespace weigh
