#pragma once

#include "read/families/common/family.h"

namespace weigh {

// Which other makers' models build on.
Family deepseek_v3_family();

}  // namespace weigh
