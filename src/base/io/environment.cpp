#include "base/io/environment.h"

#include <cstdlib>

namespace weigh {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string path_setting(const char* variable, const std::string& fallback) {
  const std::string value = environment(variable);
  const std::string& path = value.empty() ? fallback : value;
  return path == "~" || path.starts_with("~/") ? environment("HOME") + path.substr(1) : path;
}

std::string cache_home() { return path_setting("XDG_CACHE_HOME", "~/.cache"); }

}  // namespace weigh
