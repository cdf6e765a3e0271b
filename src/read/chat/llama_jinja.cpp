#include "read/chat/llama_jinja.h"

#include <chat.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/chat/llama_stand_ins.h"

namespace weigh {
namespace {

constexpr std::size_t kMostTimeFormats = 16;

common_json message_json(const ChatMessage& message) {
  common_json entry{{"role", message.role}, {"content", message.content}};
  if (!message.reasoning.empty()) entry["reasoning_content"] = message.reasoning;
  if (!message.call_id.empty()) entry["tool_call_id"] = message.call_id;
  if (!message.tool_name.empty()) entry["name"] = message.tool_name;
  for (const ToolCall& call : message.calls)
    entry["tool_calls"].push_back({{"id", call.id},
                                   {"type", "function"},
                                   {"function", {{"name", call.name}, {"arguments", call.arguments}}}});
  return entry;
}

// llama.cpp's messages take several lines, with an excerpt of the template and an arrow below it.
std::string cause_of(const std::exception& error) {
  const std::string_view whole = error.what();
  const auto after = [&](std::string_view mark) {
    const std::size_t at = whole.find(mark);
    return at == std::string_view::npos ? "" : whole.substr(at + mark.size());
  };
  const auto shown = [](std::string_view text) {
    text = trim(text.substr(0, std::min<std::size_t>(text.find('\n'), 200)));
    return printable(text.substr(0, text.find_last_not_of('.') + 1));
  };
  if (contains(whole, "Jinja Exception: ")) return "it says: " + shown(after("Jinja Exception: "));
  if (contains(whole, "\nError: "))
    return fmt::format("{}, in line {}", shown(after("\nError: ")), split(after(" at line "), ',').front());
  return shown(whole) + (contains(whole, "\n...") ? ", near " + shown(after("\n...")) : "");
}

// As against a fault of the chat, such as a message that is missing.
bool is_beyond_llama(std::string_view cause) {
  const bool is_of_nothing = contains(cause, "for type Undefined") || contains(cause, "for type None");
  return !cause.starts_with("it says") &&
         (contains(cause, "NotImplemented") || contains(cause, "Unknown test") ||
          contains(cause, "levels deep") || contains(cause, "std::bad_alloc") ||
          (contains(cause, "Unknown (built-in) filter") && !is_of_nothing));
}

}  // namespace

struct LlamaJinja::State {
  llama_model model;
  jinja::program program;
  std::string source;
  common_chat_templates_ptr served;
  bool thinks = false;
};

std::string_view jinja_release() { return WEIGH_LLAMA_COMMIT; }

std::string request_json(const ChatRequest& request) {
  common_json body{{"messages", common_json::array()},
                   {"tools", nullptr},
                   {"add_generation_prompt", request.opens_reply},
                   {"chat_template_kwargs", common_json::parse_no_throw(request.keywords)}};
  for (const ChatMessage& message : request.messages) {
    body["messages"].push_back(message_json(message));
    for (const std::string& tool : message.tools)
      body["tools"].push_back({{"type", "function"}, {"function", common_json::parse_no_throw(tool)}});
  }
  return body.dump_safe();
}

LlamaJinja::LlamaJinja(const ChatTemplate& chat) : state_(std::make_unique<State>(State{{{chat}}})) {}

LlamaJinja::~LlamaJinja() = default;

void LlamaJinja::parse() {
  try {
    const jinja::lexer_result words = jinja::lexer().tokenize(state_->model.vocab.chat.jinja);
    state_->program = jinja::parse_from_tokens(words);
    state_->source = words.source;
  } catch (const std::exception& error) {
    fail("{}", cause_of(error));
  }
}

std::string LlamaJinja::prompt(const std::string& request) {
  try {
    if (!state_->served) {
      common_chat_templates_ptr served = common_chat_templates_init(&state_->model, "");
      state_->thinks = common_chat_templates_support_enable_thinking(served.get());
      state_->served = std::move(served);
    }
  } catch (const std::exception& error) {
    // llama-server does not start with such a template.
    fail("{}", cause_of(error));
  }
  try {
    const common_json body = common_json::parse(request);
    const common_json& keywords = body["chat_template_kwargs"];
    common_chat_templates_inputs inputs;
    inputs.messages = common_chat_msgs_parse_oaicompat(body["messages"]);
    inputs.tools = common_chat_tools_parse_oaicompat(body["tools"]);
    inputs.add_generation_prompt = body["add_generation_prompt"].get<bool>();
    // These three are the server's defaults.
    inputs.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
    inputs.enable_thinking = keywords.value("enable_thinking", state_->thinks);
    inputs.chat_template_kwargs["preserve_reasoning"] = "true";
    for (const auto& [name, value] : keywords.items()) inputs.chat_template_kwargs[name] = value.dump();
    return common_chat_templates_apply(state_->served.get(), inputs).prompt.str();
  } catch (const std::exception& error) {
    throw ChatRefused(cause_of(error));
  }
}

std::string LlamaJinja::render(const std::string& request, std::time_t time,
                               std::vector<std::string>& time_formats) {
  common_json variables = common_json::parse(request);
  variables["documents"] = nullptr;
  variables["bos_token"] = state_->model.vocab.chat.bos;
  variables["eos_token"] = state_->model.vocab.chat.eos;
  jinja::context context(state_->source);
  context.current_time = time;
  const std::string clock = "strftime_now";
  context.set_val(clock, jinja::mk_val<jinja::value_func>(clock, [&](const jinja::func_args& arguments) {
                    jinja::value text = jinja::global_builtins().at(clock)(arguments);
                    time_formats.push_back(arguments.get_pos(0)->as_string().str());
                    remove_repeats(time_formats);
                    if (time_formats.size() > kMostTimeFormats)
                      throw jinja::not_implemented_exception("so many formats of time");
                    return text;
                  }));
  try {
    jinja::global_from_json(context, variables, /*mark_input=*/false);
    jinja::global_from_json(context, variables["chat_template_kwargs"], /*mark_input=*/false);
    const jinja::value result = jinja::runtime(context).execute(state_->program);
    return jinja::runtime::gather_string_parts(result)->as_string().str();
  } catch (const std::exception& error) {
    const std::string cause = cause_of(error);
    if (is_beyond_llama(cause)) fail("llama.cpp's Jinja cannot run it: {}", cause);
    throw ChatRefused(cause);
  }
}

}  // namespace weigh
