#include "run/eval/chat_api.h"

#include <json/json.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "base/core/json_node.h"
#include "base/core/monitor.h"
#include "base/core/text.h"
#include "base/io/url.h"
#include "run/eval/checks.h"

namespace weigh {
namespace {

constexpr double kSampledTemperature = 0.7;

Url url_of(const std::string& address) {
  Url url = parse_url(address.substr(0, address.find('#'))).value_or(Url());
  while (url.path.ends_with('/')) url.path.pop_back();
  if (url.path.empty()) url.path = "/v1";
  return url;
}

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
    : api_(url_of(address), api_label(address), key, monitor),
      model_(contains(address, "#") ? address.substr(address.find('#') + 1) : "") {}

const std::string& ChatApi::model() {
  if (!model_.empty()) return model_;
  std::vector<std::string> names;
  for (const JsonNode& entry : api_.call("/models", "")["data"].items()) names.push_back(entry["id"].text());
  if (names.size() != 1)
    fail_usage("{0} serves {1} models ({2}). Name one, as in {0}#NAME.", api_.label(), names.size(),
               join(names, ", "));
  return model_ = names.front();
}

std::string ChatApi::answer(const Question& question, bool as_chat, std::optional<std::uint64_t> seed) try {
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
      api_.call(as_chat ? "/chat/completions" : "/completions",
                Json::writeString(Json::StreamWriterBuilder(), request))["choices"]
          .items();
  if (choices.empty()) fail("{} answered without choices. Check that it speaks OpenAI's API.", api_.label());
  return (as_chat ? choices[0]["message"]["content"] : choices[0]["text"]).text_or("");
} catch (const GarbledOutput&) {
  return std::string(kGarbledAnswer);
}

}  // namespace weigh
