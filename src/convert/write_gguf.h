// Writes GGUF files from one reading of the model.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "convert/pipeline.h"
#include "recipe/gguf_files.h"

namespace weigh {

struct WriteOptions {
  bool overwrite = false;
  // Identifies the source's content, such as a commit. If empty, the files' own versions do.
  std::string revision;
  RunOptions run;
};

struct WriteResult {
  std::uint64_t resumed_values = 0;
  bool replaced_other_work = false;  // a partial file from another source or other options
};

// Throws for whatever write_gguf_files would refuse to encode. Reads nothing.
void require_convertible(const Model& model, const Layout& layout, std::span<const GgufFile> files);

// The files appear only when all are whole. After a failure that another try could overcome, partial files
// stay beside them, and the same call continues from there.
WriteResult write_gguf_files(const Model& model, const Layout& layout, const Importance& importance,
                             std::span<const GgufFile> files, const WriteOptions& options);

}  // namespace weigh
