#include "read/hub/stores.h"

#include <algorithm>
#include <vector>

#include "base/cache/kinds.h"
#include "base/io/distinct_files.h"
#include "base/io/environment.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// By the layout where it is telling, since a store may be another user's, or copied from another machine.
std::string store_of_place(const fs::path& place) {
  const std::string name = place.filename();
  if (place.parent_path().filename() == "blobs" && name.starts_with("sha256")) return "Ollama's store";
  const std::vector<fs::path> parts(place.begin(), place.end());
  for (std::size_t i = 0; i + 2 < parts.size(); ++i) {
    if (parts[i].string().starts_with("models--") && (parts[i + 1] == "snapshots" || parts[i + 1] == "blobs"))
      return "the Hugging Face cache";
    if ((parts[i] == ".lmstudio" || parts[i] == "lm-studio") && parts[i + 1] == "models")
      return "LM Studio's downloads";
    if ((parts[i] == ".cache" || parts[i] == "Caches") && parts[i + 1] == "llama.cpp")
      return "llama.cpp's cache";
    // These name a file by its hash, and are often reached through a link.
    if (parts[i] == ".git" || parts[i] == ".dvc") return "the store in " + parts[i].string();
    if (parts[i] == "blobs" && parts[i + 1] == "sha256") return "a store of downloads";
  }
  if (place.parent_path().filename() == "blobs") return "a store of downloads";
  if (lies_in(place, path_setting("LLAMA_CACHE", cache_home() + "/llama.cpp"))) return "llama.cpp's cache";
  if (lies_in(place, environment("HOME") + "/.lmstudio/models")) return "LM Studio's downloads";
  const bool is_cached = std::ranges::any_of(kCacheKinds, [&](const CacheKind& kind) {
    return lies_in(place, cache_path(kind)) ||
           std::ranges::any_of(cache_paths(kind),
                               [&](const fs::path& folder) { return lies_in(place, folder); });
  });
  return is_cached ? "weigh's cache" : "";
}

}  // namespace

std::string store_holding(const fs::path& path) {
  constexpr int kMostLinks = 40;
  fs::path place = place_of(path);
  for (int links = 0; links < kMostLinks; ++links) {
    if (std::string store = store_of_place(place); !store.empty()) return store;
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(place, not_a_link);
    if (not_a_link) break;
    place = place_of(place.parent_path() / target);
  }
  return {};
}

}  // namespace weigh
