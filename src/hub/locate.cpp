#include "hub/locate.h"

#include <filesystem>

#include "core/error.h"
#include "io/local_file.h"
#include "io/local_folder.h"

namespace weigh {

namespace fs = std::filesystem;

Location locate(std::string_view source, std::string_view revision) {
  const fs::path path(source);
  Location location{.label = std::string(source)};
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    location.files = local_folder(path);
  } else if (open_local_file(path)) {
    location.files = local_folder(path.parent_path());
    location.file = path.filename().string();
  } else {
    fail("there is no file or folder at '{}'. Check the path.", source);
  }
  if (!revision.empty()) location.warnings.emplace_back("--revision is ignored for files on this machine.");
  return location;
}

}  // namespace weigh
