#include "read/chat/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh::jinja {
namespace {

std::string quoted_with(std::string_view text, char quote) {
  std::string out(1, quote);
  for (const char letter : text) {
    const std::size_t escape = std::string_view("\n\r\t\\").find(letter);
    if (escape != std::string_view::npos || letter == quote) out += '\\';
    out += escape != std::string_view::npos ? "nrt\\"[escape] : letter;
  }
  return out + quote;
}

std::string spelled(const Value& value, bool as_json) {
  const bool is_map = value.kind == Kind::kMap;
  if (value.kind == Kind::kText) return quoted_with(value.text, as_json ? '"' : '\'');
  if (!is_map && value.kind != Kind::kList)
    return !as_json ? value.printed() : value.is_number() ? to_lower(value.printed()) : "null";
  std::string out;
  for (std::size_t i = 0; i < value.parts->size(); ++i)
    out += (i == 0 ? "" : is_map && i % 2 == 1 ? ": " : ", ") + spelled((*value.parts)[i], as_json);
  return is_map ? "{" + out + "}" : "[" + out + "]";
}

}  // namespace

Value Value::of_text(std::string_view text) {
  if (text.size() > kMostValueBytes) fail("it makes a text of over {} bytes", kMostValueBytes);
  return {Kind::kText, 0, std::string(text)};
}

Value Value::of_parts(Kind kind, std::vector<Value> parts) {
  Value value{kind};
  for (const Value& part : parts) {
    value.nested_bytes += part.bytes();
    value.nesting = std::max(value.nesting, part.nesting + 1);
  }
  if (value.nested_bytes > 16 * kMostValueBytes || value.nesting > kMostNesting)
    fail("it makes too large a list");
  value.parts = std::make_shared<const std::vector<Value>>(std::move(parts));
  return value;
}

Value Value::of_map(std::initializer_list<std::pair<std::string_view, Value>> entries) {
  std::vector<Value> parts;
  for (const auto& [key, value] : entries) parts.insert(parts.end(), {of_text(key), value});
  return of_parts(Kind::kMap, std::move(parts));
}

bool Value::is_true() const {
  if (parts) return !parts->empty();
  return kind == Kind::kText ? !text.empty() : kind >= Kind::kNamespace || number != 0;
}

std::int64_t Value::integer() const {
  if (!is_number() || !(std::abs(number) < 1e15)) fail("it takes '{:.40}' for a number", printed());
  return static_cast<std::int64_t>(number);
}

std::vector<Value> Value::items() const {
  if (kind == Kind::kList) return *parts;
  std::vector<Value> found;
  for (std::size_t i = 0; kind == Kind::kMap && i < parts->size(); i += 2) found.push_back((*parts)[i]);
  for (const char byte : text) {
    if (found.empty() || (byte & 0xc0) != 0x80) found.push_back({Kind::kText});
    found.back().text += byte;
  }
  if (kind != Kind::kMap && kind != Kind::kText && kind != Kind::kUndefined)
    fail("it goes through '{:.40}', which is no list", printed());
  return found;
}

Value Value::at(const Value& key) const {
  if (kind == Kind::kMap) {
    for (std::size_t i = parts->size(); i >= 2; i -= 2) {
      if ((*parts)[i - 2] == key) return (*parts)[i - 1];
    }
  }
  if ((kind != Kind::kList && kind != Kind::kText) || !key.is_number()) return {};
  const std::vector<Value> all = items();
  const auto index = static_cast<std::size_t>(key.integer() + (key.number < 0 ? std::ssize(all) : 0));
  return index < all.size() ? all[index] : Value();
}

bool Value::has(const Value& item) const {
  return kind == Kind::kText ? contains(text, item.printed()) : std::ranges::count(items(), item) > 0;
}

std::string Value::printed() const {
  switch (kind) {
    case Kind::kNone:
      return "None";
    case Kind::kBool:
      return number != 0 ? "True" : "False";
    case Kind::kInteger:
      return fmt::format("{:.0f}", number + 0.0);
    case Kind::kReal:
      return number == std::floor(number) ? fmt::format("{:.1f}", number) : fmt::format("{}", number);
    case Kind::kList:
    case Kind::kMap:
      return spelled(*this, /*as_json=*/false);
    default:
      return text;
  }
}

std::string Value::json() const { return spelled(*this, /*as_json=*/true); }

bool Value::operator==(const Value& other) const {
  if (is_number() && other.is_number()) return number == other.number;
  return kind == other.kind && number == other.number && text == other.text &&
         (!parts || *parts == *other.parts);
}

bool is_less(const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) return a.number < b.number;
  if (a.kind != Kind::kText || b.kind != Kind::kText)
    fail("it compares '{:.40}' with '{:.40}'", a.printed(), b.printed());
  return a.text < b.text;
}

}  // namespace weigh::jinja
