// A server with OpenAI's API.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "core/json_node.h"
#include "core/monitor.h"
#include "eval/checks.h"
#include "io/http_client.h"
#include "io/http_reply.h"

namespace weigh {

// True for an address whose path is empty or ends in /v1. "#NAME" after it picks one of its models.
bool is_api_address(const std::string& text);
// Without user, password or query.
std::string api_label(const std::string& address);

class ChatApi {
 public:
  // `key` may be empty.
  ChatApi(const std::string& address, const std::string& key, const Monitor& monitor);

  bool is_ready();
  // Greedy without a seed.
  std::string answer(const Question& question, bool as_chat, std::optional<std::uint64_t> seed);

 private:
  struct Response {
    HttpReply reply;
    std::string body;
  };
  Response send(const std::string& path, const std::string& body);
  JsonNode call(const std::string& path, const std::string& body);
  const std::string& model();

  std::string label_;
  std::string root_;
  std::string model_;
  const std::atomic<bool>* cancel_;
  HttpClient client_;
};

}  // namespace weigh
