// Threads that take turns at a queue. ThreadSanitizer can follow these, and not those of a prebuilt oneTBB.
#pragma once

#include <functional>

namespace weigh {

using Task = std::function<void()>;

// Runs the tasks that `next` gives until it gives an empty one. `next` is called from one thread at a time.
// After a failure no task starts, and the first exception is thrown when the running ones have ended.
void run_tasks(int threads, const std::function<Task()>& next);

}  // namespace weigh
