// A command that runs on one thread while another watches it, and may stop it. Knows nothing of Python.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "core/monitor.h"
#include "io/network_hooks.h"
#include "report/tensor.h"

namespace weigh {

class Call {
 public:
  struct Status {
    std::string stage;
    double share = 0;  // of the stage
  };

  // `words` are a command line. Returns what --json would print, and writes any page that they ask for.
  std::string run(std::vector<std::string> words);
  TensorReport read(const std::string& source, const std::string& revision, const std::string& name);

  // These two may be called from any thread. A cancelled call throws an Error of kind kCancelled.
  void cancel() { is_cancelled_ = true; }
  Status status() const;

 private:
  void begin(const std::string& stage);
  void advance(double share);
  NetworkHooks network();
  Monitor monitor();

  std::atomic<bool> is_cancelled_ = false;
  mutable std::mutex mutex_;
  Status status_;
};

}  // namespace weigh
