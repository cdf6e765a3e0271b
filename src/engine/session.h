// One model in llama.cpp. Failures throw a std::runtime_error.
#pragma once

#include <llama-cpp.h>

#include <string>
#include <string_view>

#include "engine/taps.h"

namespace weigh::engine {

class Session {
 public:
  Session(const Channel& channel, const Load& load, const std::string& path);

  Loaded describe() const;
  // Takes any request but kLoad, and gives the bytes of its kDone.
  std::string answer(Message request, std::string_view bytes);

 private:
  std::string tokenize(bool parses_special, std::string_view text) const;
  std::string apply_template(std::string_view fields) const;
  void run(std::size_t first_wanted, std::string_view ids);

  const Channel& channel_;
  Purpose purpose_;
  Taps taps_;
  llama_model_ptr model_;
  llama_context_ptr context_;
};

}  // namespace weigh::engine
