// Lays a recipe out as one GGUF file, or as llama.cpp's set of numbered parts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/recipe/output.h"
#include "read/formats/metadata.h"

namespace weigh {

// With `split_bytes` above zero, a larger file becomes "STEM-00001-of-0000N.gguf" and so on.
std::vector<TensorFile> plan_gguf_files(const Recipe& recipe, const Metadata& metadata,
                                        const std::string& path, std::uint64_t split_bytes);

}  // namespace weigh
