// Lays a recipe out as one GGUF file, or as llama.cpp's set of numbered parts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/gguf.h"
#include "recipe/recipe.h"

namespace weigh {

struct GgufFile {
  std::string path;
  GgufHeader header;
  std::size_t first_tensor = 0;       // index into the layout's tensors
  std::vector<StoredTensor> tensors;  // that one and those after it, with their offsets
};

// With `split_bytes` above zero, a larger file becomes "STEM-00001-of-0000N.gguf" and so on. No part is
// larger, except one that holds a single tensor or only the metadata.
std::vector<GgufFile> plan_gguf_files(const Recipe& recipe, const Metadata& metadata, const std::string& path,
                                      std::uint64_t split_bytes);

}  // namespace weigh
