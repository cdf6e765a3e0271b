// Makes and measures one quant after another, until the lightest that passes is known.
#pragma once

#include "app/pick/request.h"

namespace weigh {

PickReport pick_quant(const PickRequest& request);

}  // namespace weigh
