#include "eval/chat_api.h"

#include <json/json.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/json_node.h"
#include "core/monitor.h"
#include "core/sizes.h"
#include "core/text.h"
#include "eval/checks.h"
#include "io/http_client.h"
#include "io/http_reply.h"
#include "io/url.h"
#include "runner/engine.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMostReplyBytes = 64 * kMiB;
constexpr std::chrono::minutes kPatience{20};
constexpr double kSampledTemperature = 0.7;

Url url_of(const std::string& address) {
  Url url = parse_url(address.substr(0, address.find('#'))).value_or(Url());
  while (url.path.ends_with('/')) url.path.pop_back();
  if (url.path.empty()) url.path = "/v1";
  return url;
}

class ApiCall : public HttpTask {
 public:
  ApiCall(std::string url, std::string body) : url_(std::move(url)), request_{.json_body = std::move(body)} {}

  Traffic traffic() const override { return Traffic::kHeader; }
  std::string url() override { return url_; }
  HttpRequest request() override { return request_; }
  bool on_body(const HttpReply& /*reply*/, std::string_view bytes) override {
    received += bytes;
    return received.size() <= kMostReplyBytes;
  }
  std::optional<std::chrono::seconds> on_reply(const HttpReply& reply) override {
    outcome.set_value(reply);
    return std::nullopt;
  }
  bool abandoned() const override { return false; }
  void on_cancel() override {
    outcome.set_value({.fault = NetworkFault::kBroken, .fault_text = "cancelled"});
  }

  std::string received;
  std::promise<HttpReply> outcome;

 private:
  std::string url_;
  HttpRequest request_;
};

}  // namespace

bool is_api_address(const std::string& text) {
  const Url url = url_of(text);
  return !url.origin.empty() && url.path.ends_with("/v1") && !contains(url.origin, "//huggingface.co");
}

std::string api_label(const std::string& address) {
  const Url url = url_of(address);
  return url.origin + url.path + address.substr(std::min(address.find('#'), address.size()));
}

ChatApi::ChatApi(const std::string& address, const std::string& key, const Monitor& monitor)
    : label_(api_label(address)),
      root_(url_of(address).root + url_of(address).path),
      model_(contains(address, "#") ? address.substr(address.find('#') + 1) : ""),
      cancel_(monitor.cancel),
      client_({.token = key,
               .token_origins = {url_of(address).origin},
               .download_timeout = kPatience,
               .reaches_loopback_directly = true}) {}

ChatApi::Response ChatApi::send(const std::string& path, const std::string& body) {
  const auto task = std::make_shared<ApiCall>(root_ + path, body);
  std::future<HttpReply> outcome = task->outcome.get_future();
  client_.submit(task);
  while (outcome.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
    throw_if_cancelled(cancel_);
  return {outcome.get(), std::move(task->received)};
}

JsonNode ChatApi::call(const std::string& path, const std::string& body) {
  Response response = send(path, body);
  for (int retries = 0;
       retries < kMaxRetries && (response.reply.status == 429 || response.reply.status == 503); ++retries) {
    for (std::uint64_t tenths = 10 * std::min(retry_delay_seconds(response.reply, retries), kMaxWaitSeconds);
         tenths > 0; --tenths) {
      throw_if_cancelled(cancel_);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    response = send(path, body);
  }
  const HttpReply& reply = response.reply;
  if (reply.fault != NetworkFault::kNone)
    fail("{} gave no answer: {}. Check that the server is running.", label_, reply.fault_text);
  if (!reply.is_success()) {
    fail("{} answered {}: {}. {}", label_, reply.status, trim(response.body.substr(0, 300)),
         reply.status == 401 || reply.status == 403 ? "Put its key in WEIGH_API_KEY."
                                                    : "Check the address, the model's name and the check.");
  }
  return JsonNode::parse(response.body, "the answer of " + label_);
}

bool ChatApi::is_ready() { return send("/health", "").reply.is_success(); }

const std::string& ChatApi::model() {
  if (!model_.empty()) return model_;
  std::vector<std::string> names;
  for (const JsonNode& entry : call("/models", "")["data"].items()) names.push_back(entry["id"].text());
  if (names.size() != 1)
    fail_usage("{0} serves {1} models ({2}). Name one, as in {0}#NAME.", label_, names.size(),
               join(names, ", "));
  return model_ = names.front();
}

std::string ChatApi::answer(const Question& question, bool as_chat, std::optional<std::uint64_t> seed) {
  Json::Value request;
  request["model"] = model();
  request["max_tokens"] = Json::UInt64{question.max_tokens};
  request["temperature"] = seed ? kSampledTemperature : 0;
  request["seed"] = Json::UInt64{seed.value_or(0)};
  for (const ChatMessage& message : question.messages) {
    if (as_chat) {
      Json::Value& entry = request["messages"].append(Json::objectValue);
      entry["role"] = message.role;
      entry["content"] = message.content;
    } else {
      request["prompt"] = message.content;
    }
  }
  const std::vector<JsonNode> choices =
      call(as_chat ? "/chat/completions" : "/completions",
           Json::writeString(Json::StreamWriterBuilder(), request))["choices"]
          .items();
  if (choices.empty()) fail("{} answered without choices. Check that it speaks OpenAI's API.", label_);
  return (as_chat ? choices[0]["message"]["content"] : choices[0]["text"]).text_or("");
}

}  // namespace weigh
