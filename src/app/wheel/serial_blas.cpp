// conda-forge has no serial OpenBLAS, and base/core/blas_lock.h says why weigh needs one. The linker's --wrap
// puts these in the place of two of its functions, so that it starts no threads and reserves no buffers as it
// loads.
extern "C" {
// NOLINTBEGIN(bugprone-reserved-identifier)
int __wrap_openblas_num_threads_env() { return 1; }
int __wrap_blas_thread_init() { return 0; }
// NOLINTEND(bugprone-reserved-identifier)
}
