#include "read/chat/ollama_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <optional>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/chat/render.h"

namespace weigh {
namespace {

// Of mixed case, so that a template which changes a message loses them.
constexpr std::string_view kSystemMark = "WeighSystemText";
constexpr std::string_view kDateMark = "WeighDate";
constexpr std::string_view kDateFields = "YmdbB";

std::string message_mark(std::size_t index) { return fmt::format("WeighMessage{}Text", index); }

// The system's message, and the day, stay in them as marks.
struct Gaps {
  std::string only_head;  // before a chat's only message, and after it
  std::string only_tail;
  std::string head;
  std::string first_answer;  // before the assistant's first message
  std::string answer;
  std::string question;  // between the assistant's and the user's next
  std::string last_question;
  std::string tail;

  std::vector<std::string> of_chat(std::size_t messages) const {
    if (messages == 1) return {only_head, only_tail};
    std::vector<std::string> gaps = {head};
    for (std::size_t i = 1; i < messages; ++i)
      gaps.push_back(i == 1              ? first_answer
                     : i % 2 == 1        ? answer
                     : i + 1 == messages ? last_question
                                         : question);
    gaps.push_back(tail);
    return gaps;
  }
};

std::string today_as(const std::string& format) {
  const std::time_t now = std::time(nullptr);
  std::tm day{};
  std::array<char, 256> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), format.substr(0, 100).c_str(), ::localtime_r(&now, &day))};
}

std::string with_date_marks(std::string format) {
  for (const char field : kDateFields)
    format = replace_all(format, std::string{'%', field}, fmt::format("{}{}", kDateMark, field));
  return today_as(format);
}

std::string without_date_marks(std::string text) {
  for (const char field : kDateFields)
    text = replace_all(text, fmt::format("{}{}", kDateMark, field), today_as({'%', field}));
  return text;
}

class Prober {
 public:
  explicit Prober(const ChatTemplate& chat) : chat_(chat), tree_(jinja::parse(chat.jinja)) {}

  // Around the messages of a chat that ends with the user's.
  std::vector<std::string> gaps(std::size_t messages, bool with_system, const jinja::Clock& clock,
                                std::optional<bool> thinks = {}) const {
    const std::string text = rendered(messages, with_system, clock, thinks);
    std::vector<std::string> found;
    std::string_view rest = text;
    if (chat_.adds_bos && rest.starts_with(chat_.bos)) rest.remove_prefix(chat_.bos.size());
    for (std::size_t i = 0; i < messages; ++i) {
      const std::size_t at = rest.find(message_mark(i));
      if (at == std::string_view::npos) fail("it changes messages, or leaves some out");
      found.emplace_back(rest.substr(0, at));
      rest.remove_prefix(at + message_mark(i).size());
    }
    found.emplace_back(rest);
    if (contains(join(found, ""), "WeighMessage")) fail("it repeats messages");
    return found;
  }

  Gaps all_gaps(bool with_system, const jinja::Clock& clock) const {
    const std::vector<std::string> one = gaps(1, with_system, clock);
    const std::vector<std::string> five = gaps(5, with_system, clock);
    return {one[0], one[1], five[0], five[1], five[3], five[2], five[4], five[5]};
  }

  // Whether those gaps give chats of other lengths too, on this day.
  bool explains(const Gaps& known, bool with_system) const {
    return std::ranges::all_of(std::array<std::size_t, 3>{1, 3, 9}, [&](std::size_t messages) {
      return std::ranges::equal(known.of_chat(messages), gaps(messages, with_system, today_as), {},
                                without_date_marks);
    });
  }

 private:
  std::string rendered(std::size_t count, bool with_system, const jinja::Clock& clock,
                       std::optional<bool> thinks) const {
    using jinja::Value;
    std::vector<Value> messages;
    const auto add = [&](std::string_view role, std::string_view text) {
      messages.push_back(Value::of_map({{"role", Value::of_text(role)}, {"content", Value::of_text(text)}}));
    };
    if (with_system) add("system", kSystemMark);
    for (std::size_t i = 0; i < count; ++i) add(i % 2 == 0 ? "user" : "assistant", message_mark(i));
    jinja::Variables variables = {{"messages", Value::of_parts(jinja::Kind::kList, std::move(messages))},
                                  {"add_generation_prompt", Value::of_flag(true)},
                                  {"bos_token", Value::of_text(chat_.bos)},
                                  {"eos_token", Value::of_text(chat_.eos)},
                                  {"tools", {jinja::Kind::kNone}},
                                  {"documents", {jinja::Kind::kNone}}};
    if (thinks) variables["enable_thinking"] = Value::of_flag(*thinks);
    return jinja::render(tree_, std::move(variables), clock);
  }

  const ChatTemplate& chat_;
  jinja::Node tree_;
};

// Empty where the template refuses.
template <typename Work>
auto if_rendered(const Work& work) -> std::optional<decltype(work())> {
  try {
    return work();
  } catch (const Error&) {
    return std::nullopt;
  }
}

// A date stays a mark unless the template computes with it.
Gaps gaps_of(const Prober& prober, bool with_system, std::vector<std::string>& differences) {
  const std::optional<Gaps> dated =
      if_rendered([&] { return prober.all_gaps(with_system, with_date_marks); });
  if (dated && prober.explains(*dated, with_system)) return *dated;
  Gaps gaps = prober.all_gaps(with_system, today_as);
  differences.emplace_back(prober.explains(gaps, with_system)
                               ? "The date in Ollama's template stays that of today."
                               : "The chat template treats turns by their number, so Ollama's matches it "
                                 "only for chats of one or three questions.");
  return gaps;
}

// A Modelfile drops some characters and ends at others, so any but plain ASCII goes in as a Go string.
std::string go_literal(std::string_view text) {
  const auto is_plain = [](char letter) {
    return letter == '\n' || (letter >= ' ' && letter <= '~' && letter != '"' && letter != '{');
  };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string escaped;
  for (const char letter : text)
    escaped += is_plain(letter) && letter != '\n' && letter != '\\'
                   ? std::string(1, letter)
                   : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
  return "{{ \"" + escaped + "\" }}";
}

std::string go_date(char field) {
  if (field == 'Y' || field == 'm' || field == 'd')
    return fmt::format("{{{{ slice currentDate {} }}}}", field == 'Y'   ? "0 4"
                                                         : field == 'm' ? "5 7"
                                                                        : "8 10");
  std::string text;
  int number = 0;
  for (const std::string_view month :
       split("January February March April May June July August September October November December", ' '))
    text += fmt::format(R"({{{{ if eq (slice currentDate 5 7) "{:02}" }}}}{}{{{{ end }}}})", ++number,
                        month.substr(0, field == 'b' ? 3 : 9));
  return text;
}

std::string go_text(std::string_view gap) {
  std::string text;
  for (;;) {
    const std::size_t system = gap.find(kSystemMark);
    const std::size_t at = std::min(system, gap.find(kDateMark));
    text += go_literal(gap.substr(0, at));
    if (at == std::string_view::npos || (at != system && at + kDateMark.size() == gap.size())) return text;
    text += at == system ? "{{ $.System }}" : go_date(gap[at + kDateMark.size()]);
    gap.remove_prefix(at + (at == system ? kSystemMark.size() : kDateMark.size() + 1));
  }
}

std::string go_choice(std::string_view condition, const std::string& then, const std::string& otherwise) {
  return then == otherwise
             ? then
             : fmt::format("{{{{ if {} }}}}{}{{{{ else }}}}{}{{{{ end }}}}", condition, then, otherwise);
}

struct Thinking {
  bool is_tagged = false;
  std::optional<std::string> on_tail;  // where the switch changes the reply's opening
  std::optional<std::string> off_tail;
};

std::string go_template(const Gaps& plain, const Gaps& with_system, const Thinking& thinking) {
  const auto gap = [&](std::string Gaps::* which) {
    return go_choice("$.System", go_text(with_system.*which), go_text(plain.*which));
  };
  std::string tail = go_choice("$turns", gap(&Gaps::tail), gap(&Gaps::only_tail));
  if (thinking.on_tail) tail = go_choice("and $.IsThinkSet $.Think", go_text(*thinking.on_tail), tail);
  if (thinking.off_tail)
    tail = go_choice("and $.IsThinkSet (not $.Think)", go_text(*thinking.off_tail), tail);
  const std::string head = go_choice("$last", gap(&Gaps::only_head), gap(&Gaps::head));
  // Ollama finds the tags that it cuts thoughts at around .Thinking.
  return "{{ $begun := false }}{{ $turns := false }}{{ range $i, $m := .Messages }}{{ $last := eq (len "
         "(slice $.Messages $i)) 1 }}"
         "{{ if ne .Role \"system\" }}{{ if not $begun }}" +
         head +
         "{{ end }}"
         "{{ if eq .Role \"assistant\" }}" +
         go_choice("$turns", gap(&Gaps::answer), gap(&Gaps::first_answer)) +
         (thinking.is_tagged ? "{{ if and $last .Thinking }}<think>{{ .Thinking }}</think>{{ end }}" : "") +
         "{{ .Content }}{{ $turns = true }}{{ else }}{{ if $begun }}" +
         go_choice("$last", gap(&Gaps::last_question), gap(&Gaps::question)) +
         "{{ end }}{{ .Content }}{{ if $last }}" + tail +
         "{{ end }}{{ end }}{{ $begun = true }}{{ end }}{{ end }}";
}

// The marks that follow an answer, or else the first line that does.
std::vector<std::string> stops_after(std::string_view gap, const std::string& eos) {
  std::vector<std::string> stops = {eos};
  // gpt-oss ends its thoughts with the same marks.
  if (contains(gap, "<|end|><|start|>")) gap = "";
  for (std::size_t at = gap.find_first_of("<["); at != std::string_view::npos;
       at = gap.find_first_of("<[", at + 1)) {
    const std::size_t end = gap.find(gap[at] == '<' ? '>' : ']', at);
    const std::string_view mark = gap.substr(at, end - at + 1);
    if (end != std::string_view::npos && mark.size() <= 40 &&
        mark.find_first_of(" \n") == std::string_view::npos && !contains(mark, "think"))
      stops.emplace_back(mark);
  }
  if (stops.size() == 1) stops.emplace_back(trim(split(trim(gap), '\n').front()));
  std::erase_if(stops, [](const std::string& stop) {
    return stop.size() < 2 || contains(stop, "\"") || printable(stop) != stop;
  });
  remove_repeats(stops);
  return stops;
}

OllamaTemplate derived_or_thrown(const ChatTemplate& chat) {
  const Prober prober(chat);
  OllamaTemplate made;
  const Gaps plain = gaps_of(prober, /*with_system=*/false, made.differences);
  std::optional<Gaps> with_system =
      if_rendered([&] { return gaps_of(prober, /*with_system=*/true, made.differences); });
  if (!with_system) {
    with_system = plain;
    for (std::string* head : {&with_system->only_head, &with_system->head})
      *head += fmt::format("{}\n\n", kSystemMark);
    made.differences.emplace_back(
        "The chat template refuses a system message. In Ollama, one goes before the first question.");
  }
  const auto tail_when = [&](bool thinks) {
    std::optional<std::string> tail =
        if_rendered([&] { return prober.gaps(1, /*with_system=*/false, today_as, thinks).back(); });
    return tail == without_date_marks(plain.only_tail) ? std::nullopt : tail;
  };
  made.text = go_template(
      plain, *with_system,
      {contains(chat.jinja, "</think>"), tail_when(/*thinks=*/true), tail_when(/*thinks=*/false)});
  made.stops = stops_after(plain.question, chat.eos);
  // A fine-tuner's own opening would be lost in it.
  if (contains(chat.jinja, "<function=") && plain.only_head == "<|im_start|>user\n")
    made.renderer = contains(chat.jinja, "</think>") ? "qwen3.5" : "qwen3-coder";
  if (made.renderer.empty() && contains(chat.jinja, "tools"))
    made.differences.emplace_back(
        "The Modelfile's template has no tool calls. For those, use Ollama 0.30 or later, which then takes "
        "the model's own.");
  remove_repeats(made.differences);
  return made;
}

}  // namespace

OllamaTemplate derive_ollama_template(const ChatTemplate& chat) {
  try {
    return derived_or_thrown(chat);
  } catch (const Error& error) {
    return {
        .differences = {fmt::format("The Modelfile has no template, since the chat template cannot be turned "
                                    "into Ollama's: {}. Use Ollama 0.30 or later, which reads it as it is.",
                                    error.what())}};
  }
}

void require_valid_template(std::string_view text, std::string_view origin) {
  if (trim(text).empty()) fail("{} is empty. Give a Jinja chat template.", origin);
  try {
    jinja::parse(text);
  } catch (const Error& error) {
    fail("{} is not a valid Jinja template: {}. Mend it there.", origin, error.what());
  }
}

}  // namespace weigh
