#include "base/cache/kinds.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/cache/methods.h"
#include "base/core/text.h"
#include "base/io/environment.h"

namespace weigh {

namespace fs = std::filesystem;

namespace {

std::size_t leading_hex_digits(std::string_view name) {
  return std::min(name.find_first_not_of("0123456789abcdef"), name.size());
}

// Entries are named by hashes. Headers lie in a folder for each repository.
bool is_named_as_entry(const fs::path& path) {
  const std::string name = path.filename();
  if (leading_hex_digits(name) >= 16 || name == "llama-server.log" || name.starts_with("blank-") ||
      name.starts_with("vocabulary-"))
    return true;
  std::error_code no_folder;
  const fs::directory_iterator inside(path, no_folder);
  return !no_folder && std::all_of(inside, fs::directory_iterator(), [](const fs::path& file) {
    return leading_hex_digits(file.filename().string()) >= 16;
  });
}

// WEIGH_CACHE may hold other things, and "models-v2" is a name that anyone might choose.
bool is_folder_of_kind(const fs::path& folder, const CacheKind& kind) {
  const std::string start = fmt::format("{}-v", kind.name);
  const std::string name = folder.filename();
  if (!name.starts_with(start)) return false;
  const std::string version = name.substr(start.size());
  if (version.empty() || leading_hex_digits(version) < version.size()) return false;
  if (name.size() == cache_path(kind).filename().string().size() &&
      (folder == cache_path(kind) || !parse_unsigned(version)))
    return true;
  std::error_code no_folder;
  const fs::directory_iterator inside(folder, no_folder);
  return !no_folder && std::all_of(inside, fs::directory_iterator(), is_named_as_entry);
}

}  // namespace

std::string weigh_cache_folder() { return path_setting("WEIGH_CACHE", cache_home() + "/weigh"); }

fs::path cache_path(const CacheKind& kind) {
  return fs::path(weigh_cache_folder()) / fmt::format("{}-v{}", kind.name, method_version(kind.layer));
}

std::vector<fs::path> cache_paths(const CacheKind& kind) {
  std::vector<fs::path> paths;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(weigh_cache_folder(), absent)) {
    if (is_folder_of_kind(entry.path(), kind)) paths.push_back(entry.path());
  }
  return paths;
}

}  // namespace weigh
