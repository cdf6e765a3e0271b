#include "run/runner/chat_text.h"

#include <fmt/format.h>
#include <json/json.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "base/cache/store.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/local_file.h"
#include "read/formats/gguf.h"
#include "read/formats/side_files.h"
#include "run/runner/blank_model.h"
#include "run/runner/chat_forms.h"
#include "run/runner/json_api.h"
#include "run/runner/local_server.h"

namespace weigh {
namespace {

using Conversations = std::span<const std::vector<ChatMessage>>;

constexpr std::chrono::seconds kMostRenderingTime{10};
// Beyond the first few, since a template could also stall a run by staying just below that on every chat.
constexpr std::chrono::milliseconds kMostMeanRenderingTime{500};
constexpr std::string_view kRemedy =
    "Mend the template: `weigh edit --chat-template FILE` replaces that of a GGUF.";

// Empty where `work` meets with bad input.
template <typename Work>
auto unless_refused(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const TimedOut&) {
    throw;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    return {};
  }
}

// A conversation that the template refuses is empty.
std::vector<std::string> ask_server(const Metadata& metadata, Conversations conversations, bool opens_reply,
                                    const Monitor& monitor) {
  const TimeLimit limit(
      kMostRenderingTime,
      fmt::format("llama-server took over {} seconds to render the model's chat template. {}",
                  kMostRenderingTime.count(), kRemedy));
  const BlankModel model({}, metadata);
  // It tries the template on chats of its own as it starts.
  const LocalServer server(
      model.runnable(),
      {"--jinja", "--no-prefill-assistant", "--no-warmup", "--ctx-size", "256", "--device", "none"}, monitor,
      limit);
  JsonApi api(parse_url(server.address()).value_or(Url()), "llama-server", server.key(), monitor);
  std::vector<std::string> texts;
  auto deadline = std::chrono::steady_clock::now() + kMostRenderingTime;
  for (const std::vector<ChatMessage>& messages : conversations) {
    deadline += kMostMeanRenderingTime;
    if (std::chrono::steady_clock::now() > deadline)
      throw TimedOut(
          ErrorKind::kInput,
          fmt::format("llama-server takes over {} ms for each chat in the model's chat template. {}",
                      kMostMeanRenderingTime.count(), kRemedy));
    texts.push_back(unless_refused([&] {
      return api.call("/apply-template", template_request(messages, opens_reply), limit)["prompt"].text();
    }));
    // That is no verdict on the template, and must not be kept as one.
    if (texts.back().empty() && !api.is_ready()) fail("llama-server has stopped.");
  }
  return texts;
}

// Kept, as a JSON list, since a template may print today's date: that would make every day's text a new one.
std::vector<std::string> rendered(const Metadata& metadata, const std::string& build,
                                  Conversations conversations, const Monitor& monitor) {
  std::string key = "chat " + build;
  for (const auto& [name, value] : metadata.entries()) {
    if (name.starts_with("tokenizer.")) key = make_key({key, name, value.encoded});
  }
  for (const std::vector<ChatMessage>& messages : conversations)
    key = make_key({key, template_request(messages)});
  const std::filesystem::path path = cache_path(kResultCache) / key;
  std::vector<std::string> texts;
  if (const std::optional<std::string> kept = read_entry(path)) {
    for (const JsonNode& text : JsonNode::parse(*kept, path).items()) texts.push_back(text.text());
    return texts;
  }
  texts = ask_server(metadata, conversations, /*opens_reply=*/false, monitor);
  Json::Value list(Json::arrayValue);
  for (const std::string& text : texts) list.append(text);
  write_entry(path, Json::writeString(Json::StreamWriterBuilder(), list));
  return texts;
}

Metadata keys_of_gguf(const std::string& path) {
  const SourcePtr file = open_local_file(path);
  return file ? read_gguf({path, file}).metadata : Metadata();
}

}  // namespace

std::vector<std::string> chat_texts(Engine& engine, Conversations conversations,
                                    std::vector<std::string>& warnings) {
  if (conversations.empty()) return {};
  const Metadata metadata = keys_of_gguf(engine.path());
  const bool has_template = metadata.find("tokenizer.chat_template") != nullptr;
  std::vector<std::string> texts;
  const auto render = [&](Conversations chats) {
    return rendered(metadata, engine.build(), chats, {.cancel = engine.cancel()});
  };
  if (has_template)
    texts = unless_refused([&] { return render_whole_chats(conversations, render, warnings); });
  texts.resize(conversations.size());
  const auto failed = std::ranges::count(texts, "");
  bool is_any_plain = false;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (!texts[i].empty()) continue;
    const std::vector<ChatMessage> chat = as_plain_chat(conversations[i]);
    texts[i] = engine.apply_template(chat);
    if (!texts[i].empty()) continue;
    is_any_plain = true;
    for (const ChatMessage& message : chat)
      texts[i] += fmt::format("{}: {}\n\n", message.role, message.content);
  }
  if (failed > 0)
    warnings.push_back(
        has_template
            ? fmt::format("llama-server could not put {} of {} conversations through the model's chat "
                          "template, so those are run {}.",
                          failed, texts.size(),
                          is_any_plain ? "as plain text" : "in the closest format that llama.cpp knows")
            : "The model has no chat template, so conversations are run as plain text.");
  return texts;
}

void require_timely_template(const Runnable& model, Conversations questions, const Monitor& monitor) {
  const Metadata metadata = keys_of_gguf(model.path);
  // Any other failure is for the server that answers to report.
  if (metadata.find("tokenizer.chat_template") != nullptr)
    unless_refused([&] { return ask_server(metadata, questions, /*opens_reply=*/true, monitor); });
}

}  // namespace weigh
