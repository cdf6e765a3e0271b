#include "read/chat/renderer.h"

#include <fmt/format.h>

#include <memory>
#include <utility>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/chat/llama_jinja.h"

namespace weigh {
namespace {

// A question and an answer each start with one of these.
constexpr char kToParse = 'p';
constexpr char kToServe = 's';   // the request
constexpr char kToRender = 'r';  // the time, a space and the request
constexpr char kRendered = 'T';  // the text, after the formats of time for kToRender
constexpr char kRefused = 'R';   // why
constexpr char kBroken = 'B';

// Far above what a chat takes in the templates of released models. Those of kToRender are short, and many.
constexpr std::chrono::milliseconds kServingAllowance{200};
constexpr std::chrono::milliseconds kRenderingAllowance{3};
constexpr std::size_t kMostFixedBytes = 256 << 10;
constexpr std::size_t kMostGrowth = 16;

std::string result_for(LlamaJinja& jinja, const std::string& question) {
  if (question.front() == kToServe) return jinja.prompt(question.substr(1));
  if (question.front() == kToParse) {
    jinja.parse();
    return {};
  }
  std::vector<std::string> formats;
  const std::string text =
      jinja.render(question.substr(question.find(' ') + 1), std::stoll(question.substr(1)), formats);
  return join(formats, {"\0", 1}) + '\1' + text;
}

LimitedWorker::Work answering(const ChatTemplate& chat) {
  return [jinja = std::make_shared<LlamaJinja>(chat)](const std::string& question) {
    try {
      const std::string result = result_for(*jinja, question);
      if (result.size() > kMostFixedBytes + kMostGrowth * question.size())
        fail("it makes {} bytes of a chat of {}", result.size(), question.size());
      return kRendered + result;
    } catch (const ChatRefused& refusal) {
      return kRefused + std::string(refusal.what());
    } catch (const std::exception& error) {
      return kBroken + std::string(error.what());
    }
  };
}

}  // namespace

ChatRenderer::ChatRenderer(ChatTemplate chat, const std::atomic<bool>* cancel)
    : chat_(std::move(chat)), worker_(answering(chat_), cancel) {
  ask({kToParse}, {});
}

std::string ChatRenderer::ask(const std::string& question, std::chrono::microseconds allowance) {
  const std::string answer = worker_.ask(question, allowance);
  if (answer.starts_with(kRefused)) throw ChatRefused(answer.substr(1));
  if (answer.starts_with(kBroken)) fail("{}", answer.substr(1));
  return answer.substr(1);
}

std::string ChatRenderer::prompt(const ChatRequest& request) {
  return ask(kToServe + request_json(request), kServingAllowance);
}

DatedText ChatRenderer::render(const ChatRequest& request, std::time_t time) {
  const std::string result =
      ask(fmt::format("{}{} {}", kToRender, time, request_json(request)), kRenderingAllowance);
  const std::size_t end = result.find('\1');
  DatedText dated{result.substr(end + 1)};
  for (const std::string_view format : split({result.data(), end}, '\0')) {
    if (!format.empty()) dated.time_formats.emplace_back(format);
  }
  return dated;
}

void require_valid_template(std::string_view text, std::string_view origin) {
  if (trim(text).empty()) fail("{} is empty. Give a Jinja chat template.", origin);
  try {
    const ChatRenderer parsed({std::string(text)});
  } catch (const Error& error) {
    fail("{} is not a Jinja template that llama.cpp takes: {}. Mend it there.", origin, error.what());
  }
}

}  // namespace weigh
