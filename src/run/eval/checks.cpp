#include "run/eval/checks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "base/core/json_node.h"
#include "base/core/sizes.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "base/io/user_text.h"

namespace weigh {
namespace {

constexpr std::uint64_t kDefaultAnswerTokens = 256;
constexpr auto kMatches = std::to_array<std::pair<std::string_view, Match>>(
    {{"exact", Match::kExact}, {"contains", Match::kContains}, {"regex", Match::kRegex}});

constexpr auto kKeys =
    std::to_array<std::string_view>({"prompt", "messages", "exact", "contains", "not_contains", "regex",
                                     "json", "valid_json", "expected", "match", "slice", "max_tokens"});

// People write "exact": 42.
std::string text_of(const JsonNode& value) { return value.is_number() ? value.dump() : value.text(); }

// A misspelt key would otherwise make a check that cannot fail.
void require_known_keys(const JsonNode& object, std::span<const std::string_view> known,
                        const std::string& where) {
  constexpr auto kRemarks = std::to_array<std::string_view>({"id", "name", "comment", "note"});
  for (const std::string& key : object.keys()) {
    if (std::ranges::count(known, key) + std::ranges::count(kRemarks, key) == 0 && !key.starts_with('_'))
      fail(R"({} has the unknown key "{}". Choose from {}, or start a remark's key with "_".)", where, key,
           fmt::join(known, ", "));
  }
}

void read_prompt(const JsonNode& object, const std::string& where, Question& question) {
  question.is_prompt = static_cast<bool>(object["prompt"]);
  if (question.is_prompt) question.messages.push_back({"user", object["prompt"].text()});
  for (const JsonNode& message : object["messages"].items()) {
    require_known_keys(message, std::to_array<std::string_view>({"role", "content"}), where);
    question.messages.push_back({message["role"].text(), message["content"].text()});
  }
  if (question.messages.empty() || (question.is_prompt && object["messages"]))
    fail(
        R"({} needs either "prompt" or "messages". Write it as in {{"prompt": "2 + 2 =", "contains": "4"}}.)",
        where);
}

// {"match": "regex", "expected": "a+"} is another way to write {"regex": "a+"}.
JsonNode in_short_form(const JsonNode& object, const std::string& where) {
  if (!object["expected"] && !object["match"]) return object;
  const std::string match = object["match"].text_or("contains");
  if (match == "json" || match == "valid_json") return object.with("json", JsonNode::parse("true", where));
  const bool is_known = match == "not_contains" ||
                        std::ranges::any_of(kMatches, [&](const auto& row) { return row.first == match; });
  if (!is_known || !object["expected"] || object[match])
    fail(
        R"({} needs "expected" with a "match" of exact, contains, not_contains or regex, or just one of those keys.)",
        where);
  return object.with(match, object["expected"]);
}

void read_expectation(const JsonNode& object, const std::string& where, Question& question) {
  question.match = Match::kAny;
  for (const auto& [name, match] : kMatches) {
    if (!object[name]) continue;
    if (question.match != Match::kAny)
      fail(R"({} has more than one of "exact", "contains" and "regex". Keep one.)", where);
    question.match = match;
    question.expected = text_of(object[name]);
  }
  const JsonNode forbidden = object["not_contains"];
  for (const JsonNode& text : forbidden.is_array() || !forbidden ? forbidden.items() : std::vector{forbidden})
    question.forbidden.push_back(text_of(text));
  question.wants_json = object.first_of({"json", "valid_json"}).flag_or(false);

  if (question.match == Match::kAny && question.forbidden.empty() && !question.wants_json)
    fail(
        R"({} needs one of "exact", "contains", "regex", "not_contains" and "json". Say how its answer is judged.)",
        where);
  const bool is_sought = question.match == Match::kContains || question.match == Match::kRegex;
  if ((is_sought && question.expected.empty()) || std::ranges::count(question.forbidden, "") > 0)
    fail("{} looks for an empty text, which any answer has. Fill it in.", where);
  if (question.match == Match::kRegex) question.pattern.emplace(question.expected, where);
}

}  // namespace

bool Question::accepts(std::string_view answer) const {
  if (answer == kGarbledAnswer) return false;
  answer = trim(answer);
  if (std::ranges::any_of(forbidden, [&](const std::string& text) { return contains(answer, text); }))
    return false;
  if (simdjson::dom::parser parser;
      wants_json && parser.parse(answer.data(), answer.size()).error() != simdjson::SUCCESS)
    return false;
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
    require_known_keys(object, kKeys, where);
    Question& question =
        questions.emplace_back(Question{number, object["slice"] ? text_of(object["slice"]) : "checks"});
    read_prompt(object, where, question);
    read_expectation(in_short_form(object, where), where, question);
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
