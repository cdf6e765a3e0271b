// Fetches ahead, encodes on every core, and writes each part at its known offset, in bounded memory.
#pragma once

#include <cstdint>
#include <vector>

#include "base/core/monitor.h"
#include "read/model/model.h"
#include "write/convert/run_options.h"
#include "write/convert/schedule.h"
#include "write/convert/source_check.h"

namespace weigh {

struct WorkDone {
  std::uint64_t values = 0;          // that the files need
  std::uint64_t resumed_values = 0;  // of those, what earlier runs had finished
};

// A file's progress is the position in the schedule before which it needs nothing more. It is honoured, and
// saved along the way and on failure. The bytes do not depend on the options. `check` may be null.
WorkDone run_pipeline(const Model& model, std::vector<Stretch> stretches, SourceCheck* check,
                      const RunOptions& options, const Monitor& monitor);

}  // namespace weigh
