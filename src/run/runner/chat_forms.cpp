#include "run/runner/chat_forms.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/core/text.h"
#include "read/chat/llama_jinja.h"

namespace weigh {
namespace {

void add_paragraph(std::string& text, const std::string& paragraph) {
  text += (text.empty() || paragraph.empty() ? "" : "\n\n") + paragraph;
}

// What a template renders beside the roles and texts.
struct TemplateAbilities {
  bool has_tools = false;
  bool has_calls = false;
  bool has_results = false;
  bool has_reasoning = false;
};

bool is_plain_chat(std::span<const ChatMessage> chat) {
  return std::ranges::all_of(chat, [](const ChatMessage& message) {
    return message.role != "tool" && message.reasoning.empty() && message.calls.empty() &&
           message.tools.empty();
  });
}

// Each word in capitals shows, in the rendered text, one ability.
std::vector<std::vector<ChatMessage>> probing_chats() {
  const std::string tool =
      R"({"name": "find", "description": "OFFERED", "parameters": {"type": "object", "properties": )"
      R"({"what": {"type": "string", "description": "A word"}}, "required": ["what"]}})";
  return {{{.role = "user", .content = "Hello", .tools = {tool}},
           {.role = "assistant", .calls = {{"call00001", "find", R"({"what": "CALLED"})"}}},
           {.role = "tool", .content = "RETURNED", .call_id = "call00001", .tool_name = "find"},
           {"assistant", "Done"}},
          {{"user", "Hello"}, {.role = "assistant", .content = "Done", .reasoning = "THOUGHT"}}};
}

TemplateAbilities abilities_shown_by(std::span<const std::string> texts) {
  if (texts.size() < 2) return {};
  return {contains(texts[0], "OFFERED"), contains(texts[0], "CALLED"), contains(texts[0], "RETURNED"),
          contains(texts[1], "THOUGHT")};
}

std::vector<ChatMessage> fitted_chat(std::span<const ChatMessage> chat, const TemplateAbilities& abilities) {
  if (is_plain_chat(chat)) return {chat.begin(), chat.end()};
  std::vector<ChatMessage> fitted;
  for (ChatMessage message : chat) {
    std::string text;
    if (!abilities.has_tools) text = join(std::exchange(message.tools, {}), "\n");
    if (!abilities.has_reasoning) add_paragraph(text, std::exchange(message.reasoning, {}));
    add_paragraph(text, message.content);
    if (!abilities.has_calls) {
      for (const ToolCall& call : std::exchange(message.calls, {}))
        add_paragraph(text, fmt::format(R"({{"name": "{}", "arguments": {}}})", call.name, call.arguments));
    }
    message.content = text;
    if (message.role == "tool" && !abilities.has_results) message = {"user", text};
    // Many templates want the speakers to take turns.
    if (fitted.empty() || fitted.back().role != message.role || message.role == "tool") {
      fitted.push_back(std::move(message));
      continue;
    }
    add_paragraph(fitted.back().reasoning, message.reasoning);
    add_paragraph(fitted.back().content, message.content);
    std::ranges::move(message.calls, std::back_inserter(fitted.back().calls));
  }
  return fitted;
}

}  // namespace

std::vector<ChatMessage> as_plain_chat(std::span<const ChatMessage> chat) { return fitted_chat(chat, {}); }

std::vector<std::string> render_whole_chats(std::span<const std::vector<ChatMessage>> chats,
                                            const RenderChats& render, std::vector<std::string>& warnings) {
  if (std::ranges::all_of(chats, is_plain_chat)) return render(chats);
  const TemplateAbilities abilities = abilities_shown_by(render(probing_chats()));
  std::vector<std::vector<ChatMessage>> fitted;
  bool is_any_folded = false;
  for (const std::vector<ChatMessage>& chat : chats) {
    fitted.push_back(fitted_chat(chat, abilities));
    is_any_folded = is_any_folded || request_json({fitted.back()}) !=
                                         request_json({fitted_chat(chat, {true, true, true, true})});
  }
  std::vector<std::string> texts = render(fitted);
  // A template may refuse some calls, such as several in one turn.
  std::vector<std::size_t> refused;
  fitted.clear();
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (!texts[i].empty() || is_plain_chat(chats[i])) continue;
    refused.push_back(i);
    fitted.push_back(as_plain_chat(chats[i]));
  }
  const std::vector<std::string> plain = fitted.empty() ? std::vector<std::string>() : render(fitted);
  for (std::size_t i = 0; i < plain.size(); ++i) texts[refused[i]] = plain[i];
  if (is_any_folded || !refused.empty())
    warnings.emplace_back(
        "The model's chat template has no place for some of the chats' tools, calls, results or reasoning, "
        "so those are run as text within the messages.");
  return texts;
}

}  // namespace weigh
