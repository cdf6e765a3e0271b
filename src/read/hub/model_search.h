// Asks the Hub for the names of models.
#pragma once

#include <string>
#include <vector>

#include "base/io/network_hooks.h"

namespace weigh {

// The most downloaded few whose names hold `text`. Offline, or after any failure, there are none.
std::vector<std::string> search_models(const std::string& text, const NetworkHooks& hooks);

}  // namespace weigh
