// The versions of weigh's methods, which the build derives from the sources.
#pragma once

#include <string_view>

namespace weigh {

// Hex digits that differ whenever the code of that layer, or of one that it may use, does.
std::string_view method_version(std::string_view layer);

}  // namespace weigh
