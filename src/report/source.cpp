#include "report/source.h"

#include <filesystem>

#include "core/error.h"
#include "core/text.h"
#include "formats/read_checkpoint.h"
#include "formats/side_files.h"
#include "hub/locate.h"
#include "model/profiles.h"

namespace weigh {

Source open_source(const SourceRequest& request) {
  std::error_code ignored;
  const Profile* profile =
      std::filesystem::exists(request.name, ignored) ? nullptr : find_profile(request.name);
  if (profile != nullptr) {
    if (!request.revision.empty()) {
      fail_usage("{} is a built-in profile and has no revisions. Name {} instead.", profile->name,
                 profile->repository);
    }
    return {.label = std::string(profile->name), .model = model_from_profile(*profile)};
  }
  Location location = locate(request.name, request.revision, request.network);
  Model model = interpret(read_checkpoint(*location.files, location.file));
  location.warnings.insert(location.warnings.end(), model.checkpoint.warnings.begin(),
                           model.checkpoint.warnings.end());
  return {location.label,           location.revision, location.files,
          folder_of(location.file), std::move(model),  std::move(location.warnings)};
}

std::string short_name(const Source& source) {
  std::error_code ignored;
  std::filesystem::path path = std::filesystem::absolute(source.label, ignored).lexically_normal();
  // Generic names say nothing, so the folder above speaks for them.
  const auto is_generic = [](const std::string& name) { return name.empty() || name.starts_with("model."); };
  if (is_generic(path.filename())) path = path.parent_path();
  // The Hugging Face cache keeps a model under models--OWNER--NAME/snapshots/COMMIT.
  if (path.parent_path().filename() == "snapshots") {
    const std::string folder = path.parent_path().parent_path().filename();
    if (folder.starts_with("models--")) return folder.substr(folder.rfind("--") + 2);
  }
  const bool has_ending = path.extension() == ".gguf" || path.extension() == ".safetensors";
  return has_ending ? path.stem() : path.filename();
}

}  // namespace weigh
