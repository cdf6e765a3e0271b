#include "read/chat/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/core/text.h"

namespace weigh::jinja {
namespace {

constexpr double kLargestNumber = 1e15;

constexpr std::string_view kMapAttributes =
    "clear copy fromkeys get items keys pop popitem setdefault update values";
constexpr std::string_view kOtherAttributes =
    "append as_integer_ratio bit_count bit_length capitalize casefold center clear conjugate copy count "
    "denominator encode endswith expandtabs extend find format format_map from_bytes fromhex hex imag index "
    "insert is_integer isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable "
    "isspace istitle isupper join ljust lower lstrip maketrans numerator partition pop real remove "
    "removeprefix removesuffix replace reverse rfind rindex rjust rpartition rsplit rstrip sort split "
    "splitlines startswith strip swapcase title to_bytes translate upper zfill";

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

std::string quoted_text(std::string_view text, bool as_json) {
  const char quote = as_json || (contains(text, "'") && !contains(text, "\"")) ? '"' : '\'';
  std::string out(1, quote);
  for (const char letter : text) {
    const std::size_t escape = std::string_view("\n\r\t\\").find(letter);
    const auto code = static_cast<unsigned char>(letter);
    if (escape == std::string_view::npos && (code < ' ' || (code > '~' && !as_json)))
      fail_lacking("the quoting of unusual characters");
    if (escape != std::string_view::npos || letter == quote) out += '\\';
    out += escape != std::string_view::npos ? "nrt\\"[escape] : letter;
  }
  return out + quote;
}

std::string spelled(const Value& value, bool as_json) {
  const bool is_map = value.kind == Kind::kMap;
  if (value.kind == Kind::kText) return quoted_text(value.text, as_json);
  if (value.kind == Kind::kUndefined || value.kind >= Kind::kNamespace || value.shape > Shape::kTuple)
    fail_lacking("the text of an object");
  if (!value.parts)
    return !as_json ? value.printed() : value.is_number() ? to_lower(value.printed()) : "null";
  std::string out;
  for (std::size_t i = 0; i < value.parts->size(); ++i) {
    const Value& part = (*value.parts)[i];
    if (as_json && is_map && i % 2 == 0) part.string();
    out += (i == 0 ? "" : is_map && i % 2 == 1 ? ": " : ", ") + spelled(part, as_json);
  }
  if (value.shape == Shape::kTuple && !as_json) return "(" + out + (value.parts->size() == 1 ? ",)" : ")");
  return is_map ? "{" + out + "}" : "[" + out + "]";
}

void require_distinct_keys(const std::vector<Value>& entries) {
  std::set<std::pair<double, std::string_view>> keys;
  for (std::size_t i = 0; i < entries.size(); i += 2) {
    const Value& key = entries[i];
    if ((key.kind != Kind::kText && !key.is_number()) || !keys.emplace(key.number, key.text).second)
      fail_lacking("such keys");
  }
}

}  // namespace

void fail_lacking(std::string_view what) { fail("it uses {}, which weigh lacks", what); }

Value Value::of_number(Kind kind, double number) {
  // Beyond these, Python counts exactly, or prints an exponent.
  if (!(std::abs(number) < kLargestNumber) || (number != 0 && std::abs(number) < 1e-4))
    fail_lacking("very large or small numbers");
  return {kind, kind == Kind::kReal ? number : number + 0.0};
}

Value Value::of_text(std::string_view text) {
  if (text.size() > kMostValueBytes) fail("it makes a text of over {} bytes", kMostValueBytes);
  return {Kind::kText, 0, std::string(text)};
}

Value Value::of_parts(Kind kind, std::vector<Value> parts, Shape shape) {
  if (kind == Kind::kMap) require_distinct_keys(parts);
  Value value{.kind = kind, .shape = shape};
  if (shape == Shape::kGenerator) value.is_spent = std::make_shared<bool>();
  for (const Value& part : parts) {
    value.nested_bytes += part.bytes();
    value.nesting = std::max(value.nesting, part.nesting + 1);
  }
  if (value.nested_bytes > kMostListBytes || value.nesting > kMostNesting) fail("it makes too large a list");
  value.parts = std::make_shared<const std::vector<Value>>(std::move(parts));
  return value;
}

Value Value::of_map(std::initializer_list<std::pair<std::string_view, Value>> entries) {
  std::vector<Value> parts;
  for (const auto& [key, value] : entries) parts.insert(parts.end(), {of_text(key), value});
  return of_parts(Kind::kMap, std::move(parts));
}

bool Value::is_true() const {
  if (parts) return shape == Shape::kGenerator || !parts->empty();
  return kind == Kind::kText ? !text.empty() : kind >= Kind::kNamespace || number != 0;
}

std::int64_t Value::integer() const {
  if (!is_number() || kind == Kind::kReal) fail("it takes '{:.40}' for a whole number", printed());
  return static_cast<std::int64_t>(number);
}

const std::string& Value::string() const {
  if (kind != Kind::kText) fail("it takes '{:.40}' for a text", printed());
  return text;
}

std::vector<Value> Value::items() const {
  if (is_spent && std::exchange(*is_spent, true)) fail_lacking("a generator twice");
  if (kind == Kind::kList) return *parts;
  std::vector<Value> found;
  for (std::size_t i = 0; kind == Kind::kMap && i < parts->size(); i += 2) found.push_back((*parts)[i]);
  for (const char byte : text) {
    if (found.empty() || !continues_character(byte)) found.push_back({Kind::kText});
    found.back().text += byte;
  }
  if (kind != Kind::kMap && kind != Kind::kText && kind != Kind::kUndefined)
    fail("it goes through '{:.40}', which is no list", printed());
  return found;
}

Value Value::at(const Value& key) const {
  if (kind == Kind::kMap || kind == Kind::kLoop) {
    for (std::size_t i = 0; i < parts->size(); i += 2) {
      if ((*parts)[i] == key) return (*parts)[i + 1];
    }
  }
  if (!is_indexed() || !key.is_number() || key.kind == Kind::kReal) return {};
  const std::vector<Value> characters = parts ? std::vector<Value>() : items();
  const std::vector<Value>& all = parts ? *parts : characters;
  const auto index = static_cast<std::size_t>(key.integer() + (key.number < 0 ? std::ssize(all) : 0));
  return index < all.size() ? all[index] : Value();
}

Value Value::member(const Value& key, bool is_dotted) const {
  if (kind == Kind::kUndefined)
    throw Raised(fmt::format("it reads '{:.40}' of something that is not defined", key.printed()));
  const bool is_key = kind == Kind::kMap && !is_dotted && has(key);
  if (kind == Kind::kLoop
          ? is_among(key.text, "cycle changed depth depth0")
          : kind >= Kind::kNamespace || shape > Shape::kTuple ||
                (!is_key && is_among(key.text, kind == Kind::kMap ? kMapAttributes : kOtherAttributes)))
    fail_lacking(fmt::format("the attribute '{:.40}'", key.printed()));
  return at(key);
}

bool Value::has(const Value& item) const {
  if (kind == Kind::kText) return contains(text, item.string());
  if (item.parts && (kind == Kind::kMap || shape == Shape::kView)) fail_lacking("such keys");
  return std::ranges::count(items(), item) > 0;
}

std::string Value::printed() const {
  switch (kind) {
    case Kind::kNone:
      return "None";
    case Kind::kBool:
      return number != 0 ? "True" : "False";
    case Kind::kInteger:
      return fmt::format("{:.0f}", number);
    case Kind::kReal:
      return number == std::floor(number) ? fmt::format("{:.1f}", number) : fmt::format("{}", number);
    case Kind::kUndefined:
    case Kind::kText:
      return text;
    default:
      return spelled(*this, /*as_json=*/false);
  }
}

std::string Value::json() const { return spelled(*this, /*as_json=*/true); }

bool Value::operator==(const Value& other) const {
  if (is_number() && other.is_number()) return number == other.number;
  if (kind != other.kind) return false;
  if (kind > Kind::kNamespace || std::max(shape, other.shape) > Shape::kTuple)
    fail_lacking("the comparison of objects");
  if (kind != Kind::kMap || parts->size() != other.parts->size())
    return number == other.number && text == other.text && shape == other.shape &&
           (!parts || *parts == *other.parts);
  for (std::size_t i = 0; i < parts->size(); ++i) {
    if ((*parts)[i] == (*other.parts)[i]) continue;
    if (i % 2 == 0) fail_lacking("the comparison of maps with other keys");
    return false;
  }
  return true;
}

bool is_less(const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) return a.number < b.number;
  if (a.kind == Kind::kText && b.kind == Kind::kText) return a.text < b.text;
  if (a.kind == b.kind && a.parts) fail_lacking("the order of lists");
  throw Raised(fmt::format("it compares '{:.40}' with '{:.40}'", a.printed(), b.printed()));
}

bool is_among(std::string_view name, std::string_view names) {
  for (std::size_t at = names.find(name); at != std::string_view::npos && !name.empty();
       at = names.find(name, at + 1)) {
    if ((at == 0 || names[at - 1] == ' ') && names.substr(at, names.find(' ', at) - at) == name) return true;
  }
  return false;
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; });
}

std::string_view left_stripped(std::string_view text, std::string_view set) {
  while (!text.empty()) {
    std::size_t length = 1;
    while (length < text.size() && continues_character(text[length])) ++length;
    if (!contains(set, text.substr(0, length))) break;
    text.remove_prefix(length);
  }
  return text;
}

std::string_view right_stripped(std::string_view text, std::string_view set) {
  while (!text.empty()) {
    std::size_t start = text.size() - 1;
    while (start > 0 && continues_character(text[start])) --start;
    if (!contains(set, text.substr(start))) break;
    text = text.substr(0, start);
  }
  return text;
}

}  // namespace weigh::jinja
