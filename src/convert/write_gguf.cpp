#include "convert/write_gguf.h"

#include "formats/gguf.h"

namespace weigh {

std::uint64_t write_gguf(const Model& model, const Recipe& recipe, const Metadata& metadata,
                         const std::filesystem::path& path, bool overwrite, const RunOptions& options) {
  std::vector<StoredTensor> placed;
  for (const OutputTensor& tensor : recipe.layout->tensors) {
    placed.push_back({tensor.name, tensor.view.shape, recipe.types[placed.size()]});
  }
  const GgufHeader header = write_gguf_header(metadata, placed);
  OutputFile output(path, header.file_bytes, overwrite);
  run_recipe(model, recipe, placed, output, options);
  // Last, so that a file left by a crash is no GGUF.
  output.write(0, std::as_bytes(std::span(header.bytes)));
  output.commit();
  return header.file_bytes;
}

}  // namespace weigh
