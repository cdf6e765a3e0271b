// Writes a recipe as one GGUF file.
#pragma once

#include <cstdint>
#include <filesystem>

#include "convert/pipeline.h"

namespace weigh {

// Returns the file's size. On any failure nothing is left behind, and an existing file is untouched.
std::uint64_t write_gguf(const Model& model, const Recipe& recipe, const Metadata& metadata,
                         const std::filesystem::path& path, bool overwrite, const RunOptions& options);

}  // namespace weigh
