#include "read/dataset/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

// In the order in which they are tried. A '+' joins a prompt's fields and its answer's, and '?' marks one
// that may be absent.
constexpr std::string_view kUsualFields =
    "messages conversations conversation text instruction+input?+output instruction+context?+response "
    "prompt+completion "
    "prompt+response prompt+chosen chosen question+answer input+output content body document article "
    "sentence code";

JsonNode member(const JsonNode& row, const std::string& name) {
  if (!row.is_object()) return {};
  if (row.has(name)) return row[name];
  for (const std::string& key : row.keys()) {
    if (to_lower(key) == name) return row[key];
    if (name.starts_with(key + ".")) return member(row[key], name.substr(key.size() + 1));
  }
  return {};
}

// A text, or the texts among a list of parts.
std::string text_of(const JsonNode& value) {
  if (value.is_string()) return value.text();
  std::vector<std::string> parts;
  for (const JsonNode& item : value.is_array() ? value.items() : std::vector<JsonNode>()) {
    const JsonNode text = item.is_object() ? item["text"] : item;
    if (text.is_string()) parts.push_back(text.text());
  }
  return join(parts, "\n");
}

bool is_message(const JsonNode& item) {
  return item.is_object() && item.first_of({"role", "from"}).is_string();
}

// A CSV holds a chat as JSON in a cell.
JsonNode unpacked(const JsonNode& value) {
  const std::string text(trim(value.is_string() ? value.text() : ""));
  if (!text.starts_with('[')) return value;
  if (text.starts_with("[{'role'") || text.starts_with("[{'content'") || text.starts_with("[{'from'"))
    fail(
        "{} holds a chat in Python's notation. Save the rows as JSON Lines, as with pandas' "
        "to_json(orient='records', lines=True).",
        value.where());
  try {
    return JsonNode::parse(value.text(), value.where());
  } catch (const Error&) {
    return value;
  }
}

std::vector<ChatMessage> chat_of(const JsonNode& value) {
  std::vector<ChatMessage> chat;
  const JsonNode list = unpacked(value);
  for (const JsonNode& item : list.is_array() ? list.items() : std::vector{list}) {
    if (!is_message(item)) continue;
    const std::string role = to_lower(item.first_of({"role", "from"}).text());
    const std::string content = text_of(item.first_of({"content", "value", "text"}));
    if (!content.empty())
      chat.push_back({role == "human"                  ? "user"
                      : role == "gpt" || role == "bot" ? "assistant"
                                                       : role,
                      content});
  }
  return chat;
}

Passage passage_in(const JsonNode& value) {
  std::vector<ChatMessage> chat = chat_of(value);
  return chat.empty() ? Passage{text_of(value)} : Passage{.chat = std::move(chat)};
}

bool any_has(std::span<const JsonNode> rows, const std::string& name) {
  return std::ranges::any_of(rows,
                             [&](const JsonNode& row) { return passage_in(member(row, name)).bytes() > 0; });
}

// Empty unless the rows have all that `pattern` needs.
Fields match(std::span<const JsonNode> rows, std::string_view pattern) {
  Fields fields;
  for (const std::string_view part : split(pattern, '+')) {
    const std::string name(trim(part.substr(0, part.find('?'))));
    if (!part.ends_with('?') && !any_has(rows, name)) return {};
    if (std::ranges::any_of(rows, [&](const JsonNode& row) { return static_cast<bool>(member(row, name)); }))
      fields.names.push_back(name);
  }
  return fields;
}

// Identifiers, addresses and labels have no spaces, and are ASCII.
bool is_prose(const Passage& passage) {
  return !passage.chat.empty() ||
         std::ranges::any_of(passage.text, [](char byte) { return byte == ' ' || (byte & 0x80) != 0; });
}

}  // namespace

std::string Fields::label() const { return join(names, "+"); }

Fields choose_fields(std::span<const JsonNode> rows, const std::string& wanted, const std::string& name) {
  if (wanted.empty() &&
      std::ranges::all_of(rows, [](const JsonNode& row) { return passage_in(row).bytes() > 0; }))
    return {};
  if (any_has(rows, wanted) && !wanted.empty()) return {{wanted}};
  for (const std::string_view pattern :
       wanted.empty() ? split(kUsualFields, ' ') : std::vector<std::string_view>{wanted}) {
    if (Fields fields = match(rows, pattern); !fields.names.empty()) return fields;
  }
  std::set<std::string> all;
  std::set<std::string> prose;
  for (const JsonNode& row : rows) {
    for (const std::string& key : row.is_object() ? row.keys() : std::vector<std::string>()) {
      all.insert(key);
      if (is_prose(passage_in(row[key]))) prose.insert(key);
    }
  }
  // What is no plain name is a title, or the first row of a CSV without names.
  if (wanted.empty() && prose.size() == 1 && !prose.begin()->empty() && !contains(*prose.begin(), " "))
    return {{*prose.begin()}};
  const std::string listed = fmt::format("{}", fmt::join(all, ", ")).substr(0, 400);
  if (!wanted.empty())
    fail("{} has no text in the field '{}'. Its fields are: {}. Give --field one of them.", name,
         printable(wanted), printable(listed));
  fail("{} does not make plain where its text is. Its fields are: {}. Name one with --field.", name,
       printable(listed));
}

Passage passage_of(const JsonNode& row, const Fields& fields) {
  if (fields.names.size() < 2)
    return passage_in(fields.names.empty() ? row : member(row, fields.names.front()));
  Passage passage;
  if (const std::string system = text_of(member(row, "system")); !system.empty())
    passage.chat.push_back({"system", system});
  for (const std::string& name : fields.names) {
    const Passage part = passage_in(member(row, name));
    const std::string role = &name == &fields.names.back() ? "assistant" : "user";
    std::ranges::copy(part.chat, std::back_inserter(passage.chat));
    if (part.text.empty()) continue;
    if (!passage.chat.empty() && passage.chat.back().role == role) {
      passage.chat.back().content += "\n\n" + part.text;
    } else {
      passage.chat.push_back({role, part.text});
    }
  }
  return passage;
}

std::vector<JsonNode> wrapped_rows(const JsonNode& whole, const std::string& wanted) {
  std::vector<JsonNode> longest;
  // pandas saves a table column by column, with the rows' numbers as keys.
  const JsonNode column = member(whole, wanted.empty() ? "text" : wanted);
  if (column.is_object() && !column.keys().empty() && parse_unsigned(column.keys().front())) {
    for (const std::string& key : column.keys_as_written())
      longest.push_back(JsonNode().with(wanted.empty() ? "text" : wanted, column[key]));
    return longest;
  }
  if (!whole.is_object() || any_has({&whole, 1}, wanted.empty() ? "text" : wanted)) return longest;
  for (const std::string& key : whole.keys()) {
    std::vector<JsonNode> items = whole[key].is_array() ? whole[key].items() : std::vector<JsonNode>();
    if (items.size() > longest.size() && !is_message(items.front())) longest = std::move(items);
  }
  return longest;
}

}  // namespace weigh
