// Watches llama.cpp's graph as it runs, to find the weights and to pass on what they are multiplied by.
#pragma once

#include <ggml.h>

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/channel.h"

namespace weigh::engine {

class Taps {
 public:
  explicit Taps(const Channel& channel) : channel_(channel) {}

  // llama.cpp's cb_eval, with a Taps as its data.
  static bool on_node(ggml_tensor* node, bool is_question, void* taps);

  void observe(std::set<std::string> names) { observed_ = std::move(names); }
  void start_batch() { last_input_ = nullptr; }
  // The weight must have been seen in a run.
  void replace(const std::string& name, std::size_t offset, std::string_view bytes) const;

 private:
  bool wants(const ggml_tensor& node);
  void send_inputs(const ggml_tensor& node);

  const Channel& channel_;
  std::set<std::string> observed_;
  std::map<std::string, std::set<ggml_tensor*>> weights_;  // a tied head may be a second copy
  const ggml_tensor* last_input_ = nullptr;
  std::vector<float> rows_;
};

}  // namespace weigh::engine
