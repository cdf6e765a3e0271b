#include "run/eval/answers.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/cache/store.h"
#include "base/core/error.h"
#include "base/core/monitor.h"
#include "base/core/sizes.h"
#include "base/io/byte_source.h"
#include "base/io/environment.h"
#include "base/io/http_client.h"
#include "plan/fit/plan.h"
#include "read/model/architecture.h"
#include "run/eval/chat_api.h"
#include "run/eval/checks.h"
#include "run/runner/chat_text.h"
#include "run/runner/engine.h"
#include "run/runner/local_server.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// No token is shorter than a byte, and most are several.
std::uint64_t context_for(const Exam& exam, const Architecture& architecture) {
  std::uint64_t longest = 0;
  for (const Question& question : exam.questions) {
    std::uint64_t tokens = question.max_tokens + 512;
    for (const ChatMessage& message : question.messages) tokens += message.content.size() + 16;
    longest = std::max(longest, tokens);
  }
  return std::min(round_up(longest, 1024), architecture.context == 0 ? UINT64_MAX : architecture.context);
}

std::vector<std::string> server_options(const Runnable& model, const Exam& exam, const Monitor& monitor) {
  const std::uint64_t context = context_for(exam, model.architecture);
  const Offload offload = Engine(monitor, exam.threads).offload_for(model, context);
  // Without a prompt cache, no answer depends on the one before.
  std::vector<std::string> options = {"--ctx-size",
                                      std::to_string(context),
                                      "--gpu-layers",
                                      std::to_string(offload.gpu_layers),
                                      "--n-cpu-moe",
                                      std::to_string(offload.cpu_expert_layers),
                                      "--no-cache-prompt",
                                      "--cache-ram",
                                      "0"};
  if (exam.threads > 0) options.insert(options.end(), {"--threads", std::to_string(exam.threads)});
  return options;
}

// One question, asked once.
struct Turn {
  const Question& question;
  bool as_chat;
  std::optional<std::uint64_t> seed;

  fs::path stored_path(const std::string& identity) const {
    std::string key =
        make_key({identity, fmt::format("{} {} {}", as_chat, seed.value_or(0), question.max_tokens)});
    for (const ChatMessage& message : question.messages) key = make_key({key, message.role, message.content});
    return cache_path(kResultCache) / key;
  }
};

std::vector<Turn> turns_of(const Exam& exam) {
  std::vector<Turn> turns;
  for (const Question& question : exam.questions) {
    for (std::uint64_t seed = 1; seed <= exam.repeats; ++seed)
      turns.push_back({question, !(question.is_prompt && exam.continues_prompts),
                       exam.repeats > 1 ? std::optional(seed) : std::nullopt});
  }
  return turns;
}

std::vector<std::string> ask_all(const Exam& exam, const Monitor& monitor,
                                 const std::function<std::string(const Turn&)>& ask) {
  const std::vector<Turn> turns = turns_of(exam);
  std::vector<std::string> answers;
  for (const Turn& turn : turns) {
    answers.push_back(ask(turn));
    monitor.advance(Stage::kAsking, answers.size(), turns.size());
  }
  return answers;
}

}  // namespace

std::vector<std::string> answers_of(const Runnable& model, const Exam& exam, const Monitor& monitor) {
  std::optional<LocalServer> server;
  std::optional<ChatApi> api;
  const std::string identity = make_key({model.identity, Engine(monitor, exam.threads).build()});
  return ask_all(exam, monitor, [&](const Turn& turn) {
    const fs::path path = turn.stored_path(identity);
    if (std::optional<std::string> stored = read_entry(path)) return *std::move(stored);
    if (!api) {
      monitor.announce(Stage::kAsking, "putting the checks to " + model.label);
      std::vector<std::vector<ChatMessage>> chats;
      chats.reserve(exam.questions.size());
      for (const Question& question : exam.questions) chats.push_back(question.messages);
      require_timely_template(model, chats, monitor);
      const LocalServer& started = server.emplace(model, server_options(model, exam, monitor), monitor);
      api.emplace(started.address(), started.key(), monitor);
    }
    std::string answer = api->answer(turn.question, turn.as_chat, turn.seed);
    write_entry(path, answer);
    return answer;
  });
}

std::vector<std::string> answers_of(const std::string& address, const Exam& exam, const Monitor& monitor) {
  monitor.announce(Stage::kAsking, "putting the checks to " + api_label(address));
  ChatApi api(address, environment("WEIGH_API_KEY"), monitor);
  return ask_all(exam, monitor,
                 [&](const Turn& turn) { return api.answer(turn.question, turn.as_chat, turn.seed); });
}

}  // namespace weigh
