// Writes any number of outputs, GGUF and folders alike, from one reading of their source.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "base/core/monitor.h"
#include "plan/recipe/output.h"
#include "read/source/source.h"
#include "write/convert/run_options.h"
#include "write/rounding/importance.h"

namespace weigh {

struct Conversion {
  const Source* source = nullptr;
  // For the output's layout. Conversions that share one also share their decoding and their encoded rows.
  std::shared_ptr<const Importance> importance;
  Output output;
};

struct WriteOptions {
  bool overwrite = false;
  RunOptions run;
  Monitor monitor;
  SmallFiles notes;  // written last, by their own paths, in place of whatever is there
};

struct WriteResult {
  std::uint64_t values = 0;
  std::uint64_t resumed_values = 0;  // of those, what earlier runs had finished
  bool replaced_other_work = false;  // a partial file of another source, options or method
  std::vector<std::string> warnings;
};

// Throws for whatever write_outputs would refuse to encode. Reads nothing.
void require_convertible(const Model& model, const Recipe& recipe, std::size_t first_tensor,
                         std::size_t end_tensor);

// The outputs appear only when all are whole. After a failure that another try could overcome, partial files
// stay beside them, and the same call continues from there.
WriteResult write_outputs(std::span<const Conversion> conversions, const WriteOptions& options);

}  // namespace weigh
