#include "plan/fit/projector_load.h"

#include <algorithm>
#include <tuple>

#include "base/core/text.h"
#include "plan/recipe/names.h"
#include "plan/recipe/projector_output.h"
#include "read/families/towers/projector.h"
#include "read/formats/read_checkpoint.h"
#include "read/formats/side_files.h"

namespace weigh {
namespace {

ProjectorLoad with_picture_options(ProjectorLoad load, const Metadata& keys) {
  PictureOptions options = picture_options(keys);
  load.flags = std::move(options.flags);
  load.least_micro_batch = options.least_micro_batch;
  return load;
}

}  // namespace

ProjectorLoad planned_projector(const Model& model) {
  const std::optional<ProjectorSize> size = projector_size(model);
  return size ? ProjectorLoad{size->bytes, projector_buffer_bytes(size->keys)} : ProjectorLoad();
}

ProjectorLoad planned_projector(const Source& source) {
  return with_picture_options(planned_projector(source.model), projector_outlook(source).keys);
}

ProjectorLoad stored_projector(const Source& source) {
  const Checkpoint& model = source.model.checkpoint;
  const bool is_remote = model.files.front().source->is_remote();
  const auto rank = [](const WeightSet& set) {
    return std::tuple(!contains(set.path, "16"), set.file_bytes);
  };
  const std::string own_name = base_name({.label = model.files.front().source->name()});
  const WeightSet* best = nullptr;
  for (const WeightSet& set : model.other_sets) {
    // A local folder may hold the projectors of many models.
    const std::string name = to_lower(set.path);
    const bool is_own = is_remote || contains(name, to_lower(own_name) + "-");
    if (contains(name, "mmproj") && name.ends_with(".gguf") && is_own &&
        (best == nullptr || rank(set) < rank(*best)))
      best = &set;
  }
  std::string path = best != nullptr ? best->path : "";
  // A file that was named alone has no sets beside it.
  for (const char* type : {"F16", "BF16", "F32"}) {
    const FileRequest file{source.folder + projector_name(own_name, find_target(type))};
    if (path.empty() && !is_remote && source.files->open({&file, 1}).front()) path = file.path;
  }
  if (path.empty()) return {};
  const Checkpoint projector = read_checkpoint(*source.files, path);
  ProjectorLoad load{0, projector_buffer_bytes(projector.metadata), projector.files.front().source->name()};
  for (const StoredTensor& tensor : projector.tensors) load.bytes += tensor.bytes;
  return with_picture_options(std::move(load), projector.metadata);
}

}  // namespace weigh
