#include "convert/write_gguf.h"

#include <span>
#include <vector>

#include "convert/importance.h"
#include "convert/write_files.h"
#include "formats/checkpoint.h"
#include "model/model.h"
#include "recipe/gguf_files.h"
#include "recipe/layout.h"

namespace weigh {

void require_convertible(const Model& model, const Layout& layout, std::span<const GgufFile> files) {
  for (const GgufFile& file : files) {
    for (std::size_t i = 0; i < file.tensors.size(); ++i)
      require_convertible(model, layout.tensors[file.first_tensor + i], {file.tensors[i].type});
  }
}

WriteResult write_gguf_files(const Model& model, const Layout& layout, const Importance& importance,
                             std::span<const GgufFile> files, const WriteOptions& options) {
  std::vector<FilePlan> plans;
  for (const GgufFile& file : files) {
    FilePlan& plan = plans.emplace_back(
        FilePlan{{file.path, file.header.file_bytes}, file.header.bytes, file.first_tensor});
    for (const StoredTensor& tensor : file.tensors)
      plan.destinations.push_back({nullptr, {tensor.type}, {{tensor.offset}}});
  }
  return write_files(model, layout, importance, plans, options);
}

}  // namespace weigh
