// Settings from environment variables.
#pragma once

#include <string>

namespace weigh {

// Empty when the variable is not set.
std::string environment(const char* name);

// The path in `variable`, or else `fallback`. A leading "~" is the home folder.
std::string path_setting(const char* variable, const std::string& fallback);

// XDG_CACHE_HOME, or ~/.cache.
std::string cache_home();

}  // namespace weigh
