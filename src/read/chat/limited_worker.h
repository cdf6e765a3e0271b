// Runs code that input can make endless, or crash, in a copy of this process, with limits on time and memory.
// It is a fork, and not another program, so that the library needs no second file wherever it is installed.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "base/io/process.h"

namespace weigh {

class LimitedWorker {
 public:
  using Work = std::function<std::string(const std::string& question)>;

  // `work` runs only in the copy, which has no other threads. It must not throw. `cancel` may be null.
  LimitedWorker(const Work& work, const std::atomic<bool>* cancel);

  // The worker has a store of a few seconds of the processor's time, to which each question adds its
  // `allowance`. So neither one slow answer nor many that stay just below a limit can stall a run.
  // Once it has passed a limit or crashed, this throws which, as a clause.
  std::string ask(std::string_view question, std::chrono::microseconds allowance);

 private:
  const std::atomic<bool>* cancel_;
  Process process_;
};

}  // namespace weigh
