// Writes GGUF files.
#pragma once

#include <span>

#include "convert/importance.h"
#include "convert/write_files.h"
#include "model/model.h"
#include "recipe/gguf_files.h"
#include "recipe/layout.h"

namespace weigh {

// Throws for whatever write_gguf_files would refuse to encode. Reads nothing.
void require_convertible(const Model& model, const Layout& layout, std::span<const GgufFile> files);

WriteResult write_gguf_files(const Model& model, const Layout& layout, const Importance& importance,
                             std::span<const GgufFile> files, const WriteOptions& options);

}  // namespace weigh
