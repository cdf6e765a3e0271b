// Debian's serial OpenBLAS has no locks, and gives wrong products when two threads call it. Its OpenMP build
// reserves buffers in every command, and hangs where a limit on memory refuses that.
#pragma once

#include <mutex>

namespace weigh {

// Hold it for every call.
inline std::mutex blas_mutex;

}  // namespace weigh
