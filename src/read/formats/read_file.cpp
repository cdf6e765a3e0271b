#include "read/formats/read_file.h"

#include "base/core/error.h"
#include "read/formats/gguf.h"
#include "read/formats/onnx.h"
#include "read/formats/pytorch.h"
#include "read/formats/safetensors.h"
#include "read/formats/side_files.h"
#include "read/formats/sniff.h"

namespace weigh {
namespace {

// Names the safetensors in the folder of `path`; an index stands for its shards.
std::string pointer_to_safetensors(FileSet& files, const std::string& path) {
  if (const auto& listing = files.list()) {
    for (const std::string_view ending : {".safetensors.index.json", ".safetensors"}) {
      for (const FileEntry& entry : *listing) {
        if (entry.path != path && entry.path.ends_with(ending) && folder_of(entry.path) == folder_of(path)) {
          return fmt::format("Use {}, which lies beside it.", entry.path);
        }
      }
    }
  }
  return "Use the safetensors of the model that it was made from.";
}

}  // namespace

Checkpoint read_weight_file(FileSet& files, WeightFile file) {
  if (const std::string_view kind = foreign_format(*file.source); !kind.empty()) {
    fail("{} is {}, which weigh does not read. {}", file.source->name(), kind,
         pointer_to_safetensors(files, file.path));
  }
  switch (sniff_format(*file.source)) {
    case Format::kGguf:
      return read_gguf(std::move(file));
    case Format::kPytorch:
      return read_pytorch(std::move(file));
    case Format::kOnnx:
      return read_onnx(files, std::move(file));
    default:
      return read_safetensors(std::move(file));
  }
}

}  // namespace weigh
