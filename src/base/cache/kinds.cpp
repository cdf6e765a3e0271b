#include "base/cache/kinds.h"

#include <fmt/format.h>

#include "base/cache/methods.h"
#include "base/io/environment.h"

namespace weigh {

namespace fs = std::filesystem;

std::string weigh_cache_folder() { return path_setting("WEIGH_CACHE", cache_home() + "/weigh"); }

fs::path cache_path(const CacheKind& kind) {
  return fs::path(weigh_cache_folder()) / fmt::format("{}-v{}", kind.name, method_version(kind.layer));
}

std::vector<fs::path> cache_paths(const CacheKind& kind) {
  const std::string start = fmt::format("{}-v", kind.name);
  std::vector<fs::path> paths;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(weigh_cache_folder(), absent)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(start) && name.size() > start.size() &&
        name.find_first_not_of("0123456789abcdef", start.size()) == std::string::npos)
      paths.push_back(entry.path());
  }
  return paths;
}

}  // namespace weigh
