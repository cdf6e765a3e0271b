// Watches llama.cpp's graph as it runs, to find the weights and to pass on what they are multiplied by.
#pragma once

#include <ggml.h>

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "channel.h"
#include "squares.h"

namespace weigh::engine {

class Taps {
 public:
  Taps(const Channel& channel, Squares& squares) : channel_(channel), squares_(squares) {}

  // Asked of each node before it is computed.
  bool wants(const ggml_tensor& node);
  // Once a node that it wants has been.
  void send_inputs(const ggml_tensor& node);

  void observe(std::set<std::string> names) { observed_ = std::move(names); }
  void start_batch() { last_input_ = nullptr; }
  // The weight must have been seen in a run.
  void replace(const std::string& name, std::size_t offset, std::string_view bytes) const;

 private:
  const Channel& channel_;
  Squares& squares_;
  std::set<std::string> observed_;
  std::map<std::string, std::set<ggml_tensor*>> weights_;  // a tied head may be a second copy
  const ggml_tensor* last_input_ = nullptr;
  std::vector<float> rows_;
};

}  // namespace weigh::engine
