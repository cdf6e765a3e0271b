// A server with OpenAI's API.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/core/monitor.h"
#include "run/eval/checks.h"
#include "run/runner/json_api.h"

namespace weigh {

// True for an address whose path is empty or ends in /v1. "#NAME" after it picks one of its models.
bool is_api_address(const std::string& text);
// Without user, password or query.
std::string api_label(const std::string& address);

class ChatApi {
 public:
  // `key` may be empty.
  ChatApi(const std::string& address, const std::string& key, const Monitor& monitor);

  // Greedy without a seed.
  std::string answer(const Question& question, bool as_chat, std::optional<std::uint64_t> seed);

 private:
  const std::string& model();

  JsonApi api_;
  std::string model_;
};

}  // namespace weigh
