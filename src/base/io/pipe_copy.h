// A pipe gives its bytes once, so they are kept on disk for a job that reads them again.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "base/io/descriptor.h"

namespace weigh {

struct PipeCopy {
  Descriptor file;  // without a name
  bool is_cut = false;
};

// Such as /dev/stdin, or a shell's <(...): it had its writer before this program started.
bool is_inherited_pipe(const std::string& path);

// Waits for a writer, and keeps about `most_bytes` of what it sends. `cancel` may be null.
std::shared_ptr<const PipeCopy> copy_pipe(const std::string& path, std::uint64_t most_bytes,
                                          const std::atomic<bool>* cancel);

// While one lives, copy_pipe reads each pipe only once on this thread, whatever it is called.
class KeptPipes {
 public:
  KeptPipes();
  KeptPipes(const KeptPipes&) = delete;
  KeptPipes& operator=(const KeptPipes&) = delete;
  ~KeptPipes();
};

}  // namespace weigh
