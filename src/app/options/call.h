// A command that runs on one thread while another watches it, and may stop it.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "app/report/tensor.h"
#include "base/core/monitor.h"

namespace weigh {

class Call {
 public:
  // `words` are a command line. Returns what --json would print, and writes any page that they ask for.
  std::string run(std::vector<std::string> words);
  // The same for a served page's `view`, which plans only the setting that it names.
  std::string view_for_server(std::vector<std::string> words, bool names_profiles);
  TensorReport read(const std::string& source, const std::string& revision, const std::string& name);

  // These three may be called from any thread. A cancelled call throws an Error of kind kCancelled.
  void cancel() { is_cancelled_ = true; }
  bool is_cancelled() const { return is_cancelled_; }
  // Those since the last call. Of a run of counts in one stage, only the latest is kept.
  std::vector<ProgressEvent> take_events();

 private:
  Monitor monitor();

  std::atomic<bool> is_cancelled_ = false;
  std::mutex mutex_;
  std::vector<ProgressEvent> events_;
};

}  // namespace weigh
