// What surrounds every job that may run a model.
#pragma once

#include <tbb/task_arena.h>

#include "base/cache/bound.h"
#include "base/io/pipe_copy.h"
#include "write/convert/run_options.h"

namespace weigh {

// Holds `work` to the threads that were asked for, keeps its cache entries from being removed, and trims the
// cache once it has succeeded. A dry run keeps all for the real one. A pipe is read once for all of it.
template <typename Work>
auto run_job(const RunOptions& run, const Work& work, bool is_dry = false) {
  CacheUse cache;
  const KeptPipes pipes;
  auto report = tbb::task_arena(run.threads > 0 ? run.threads : tbb::task_arena::automatic).execute(work);
  if (!is_dry) cache.finish();
  return report;
}

}  // namespace weigh
