// oneTBB spreads the work, so OpenBLAS must not.
#pragma once

#include <cblas.h>

#include <mutex>

namespace weigh {

// Call before any BLAS routine. With OpenMP the setting is each thread's own.
inline void keep_blas_on_this_thread() {
  thread_local bool is_set = false;
  if (is_set) return;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  openblas_set_num_threads(1);
  is_set = true;
}

}  // namespace weigh
