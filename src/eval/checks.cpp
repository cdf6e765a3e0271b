#include "eval/checks.h"

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/json_node.h"
#include "core/sizes.h"
#include "core/text.h"
#include "core/units.h"
#include "io/user_text.h"

namespace weigh {
namespace {

constexpr std::uint64_t kDefaultAnswerTokens = 256;
constexpr auto kMatches = std::to_array<std::pair<std::string_view, Match>>(
    {{"exact", Match::kExact}, {"contains", Match::kContains}, {"regex", Match::kRegex}});

// People write "exact": 42.
std::string text_of(const JsonNode& value) { return value.is_number() ? value.dump() : value.text(); }

void read_prompt(const JsonNode& object, const std::string& where, Question& question) {
  question.is_prompt = static_cast<bool>(object["prompt"]);
  if (question.is_prompt) question.messages.push_back({"user", object["prompt"].text()});
  for (const JsonNode& message : object["messages"].items())
    question.messages.push_back({message["role"].text(), message["content"].text()});
  if (question.messages.empty() || (question.is_prompt && object["messages"]))
    fail(
        R"({} needs either "prompt" or "messages". Write it as in {{"prompt": "2 + 2 =", "contains": "4"}}.)",
        where);
}

void read_expectation(const JsonNode& object, const std::string& where, Question& question) {
  int count = 0;
  for (const auto& [name, match] : kMatches) {
    const bool is_named = object["expected"] && object["match"].text_or("contains") == name;
    if (!object[name] && !is_named) continue;
    count += object[name] && is_named ? 2 : 1;
    question.match = match;
    question.expected = text_of(object[is_named ? "expected" : name]);
  }
  if (count != 1)
    fail(R"({} needs exactly one of "exact", "contains" and "regex". Say how its answer is judged.)", where);
  if (question.expected.empty() && question.match != Match::kExact)
    fail("{} expects an empty text, which any answer has. Fill it in.", where);
  if (question.match == Match::kRegex) question.pattern.emplace(question.expected, where);
}

}  // namespace

bool Question::accepts(std::string_view answer) const {
  answer = trim(answer);
  if (match == Match::kExact) return answer == trim(expected);
  return pattern ? pattern->is_found_in(answer) : contains(answer, expected);
}

std::vector<Question> read_questions(const std::string& path) {
  const UserText file = read_user_text(path, kMostChecksBytes);
  if (!file.is_whole)
    fail("{} is over the limit of {}. Split it.", path, format_binary_bytes(kMostChecksBytes));
  std::vector<Question> questions;
  std::uint64_t number = 0;
  for (const std::string_view line : split(file.text, '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    const std::string where = fmt::format("{} line {}", path, number);
    const JsonNode object = JsonNode::parse(line, where);
    if (!object.is_object()) fail("{} is not a JSON object. Write one check on each line.", where);
    Question& question =
        questions.emplace_back(Question{number, object["slice"] ? text_of(object["slice"]) : "checks"});
    read_prompt(object, where, question);
    read_expectation(object, where, question);
    question.max_tokens = object["max_tokens"].count_or(kDefaultAnswerTokens);
    if (question.max_tokens == 0 || question.max_tokens > kMiB)
      fail("{} has max_tokens outside 1 to {}. Change it.", where, format_exact(kMiB));
  }
  if (questions.empty())
    fail(R"({} has no checks. Write one on each line, as in {{"prompt": "2 + 2 =", "contains": "4"}}.)",
         path);
  return questions;
}

}  // namespace weigh
