// The calls into llama.cpp's Jinja and chat code. They have no limits, so use them through ChatRenderer.
#pragma once

#include <ctime>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "read/chat/chat_template.h"

namespace weigh {

// Of the llama.cpp that these are from.
std::string_view jinja_release();

// The body of a request to llama-server's /apply-template.
std::string request_json(const ChatRequest& request);

// As ChatRenderer, for a request_json.
class LlamaJinja {
 public:
  explicit LlamaJinja(const ChatTemplate& chat);
  LlamaJinja(const LlamaJinja&) = delete;
  LlamaJinja& operator=(const LlamaJinja&) = delete;
  ~LlamaJinja();

  void parse();
  std::string prompt(const std::string& request);
  // After parse().
  std::string render(const std::string& request, std::time_t time, std::vector<std::string>& time_formats);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weigh
