// Shows a job's events on stderr: each note as a line, and counts as a bar. The bar stays silent in a pipe
// and under NO_COLOR.
#pragma once

#include "base/core/monitor.h"

namespace weigh {

// Safe to call concurrently.
void show_progress(const ProgressEvent& event);

// Before anything else is printed.
void clear_progress();

}  // namespace weigh
