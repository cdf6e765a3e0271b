// Writes files of tensors from one reading of the model, whatever their format.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert/importance.h"
#include "convert/job.h"
#include "convert/pipeline.h"
#include "io/output_file.h"
#include "model/model.h"
#include "recipe/layout.h"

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
  std::uint64_t values = 0;          // of the tensors that the files hold
};

struct FilePlan {
  PlannedFile file;
  std::string_view header;
  std::size_t first_tensor = 0;           // index into the layout's tensors
  std::vector<Destination> destinations;  // of that one and those after it, without their file
};

// The files appear only when all are whole. After a failure that another try could overcome, partial files
// stay beside them, and the same call continues from there.
WriteResult write_files(const Model& model, const Layout& layout, const Importance& importance,
                        std::span<const FilePlan> plans, const WriteOptions& options);

}  // namespace weigh
