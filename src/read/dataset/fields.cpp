#include "read/dataset/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/dataset/chats.h"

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

Passage passage_in(const JsonNode& value) {
  std::vector<ChatMessage> chat = chat_of(value);
  return chat.empty() ? Passage{joined_text(value)} : Passage{.chat = std::move(chat)};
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

bool holds_chat(const JsonNode& row) {
  return row.is_object() && std::ranges::any_of(row.keys(), [&](const std::string& key) {
           const std::vector<JsonNode> items =
               row[key].is_array() ? row[key].items() : std::vector<JsonNode>();
           return !items.empty() && is_message(items.front());
         });
}

// Lists of numbers and labels hold no rows, and a list of messages is one chat.
void find_longest_list(const JsonNode& object, const std::string& prefix, const std::string& list,
                       WrappedRows& longest) {
  for (const std::string& key : object.is_object() ? object.keys() : std::vector<std::string>()) {
    const JsonNode value = object[key];
    find_longest_list(value, prefix + key + ".", list, longest);
    if (!value.is_array() || (!list.empty() && list != prefix + key)) continue;
    std::vector<JsonNode> items = value.items();
    const auto is_row = [](const JsonNode& item) { return item.is_object() || is_prose(passage_in(item)); };
    if (items.size() > longest.rows.size() && !is_message(items.front()) &&
        std::ranges::any_of(items, is_row))
      longest = {prefix + key, std::move(items)};
  }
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
  Passage passage;
  if (fields.names.size() < 2) {
    passage = passage_in(fields.names.empty() ? row : member(row, fields.names.front()));
    add_chat_settings(row, passage.chat);
    return passage;
  }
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
  add_chat_settings(row, passage.chat);
  return passage;
}

WrappedRows wrapped_rows(const JsonNode& whole, const std::string& wanted, const std::string& list) {
  const std::string field = wanted.empty() ? "text" : wanted;
  WrappedRows longest;
  // pandas saves a table column by column, with the rows' numbers as keys.
  const JsonNode column = member(whole, field);
  if (column.is_object() && !column.keys().empty() && parse_unsigned(column.keys().front())) {
    for (const std::string& key : column.keys_as_written())
      longest.rows.push_back(JsonNode().with(field, column[key]));
    return longest;
  }
  if (list.empty() && (any_has({&whole, 1}, field) || holds_chat(whole))) return longest;
  find_longest_list(whole, "", list, longest);
  return longest;
}

}  // namespace weigh
