// What a template computes with. Values never change, as in the sandbox that transformers uses.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/error.h"

namespace weigh::jinja {

inline constexpr std::uint64_t kMostValueBytes = 1 << 20;
inline constexpr std::uint64_t kMostListBytes = 16 * kMostValueBytes;
inline constexpr int kMostNesting = 200;

// What Python takes for white space.
inline constexpr std::string_view kSpaces =
    " \t\n\v\f\r\x1c\x1d\x1e\x1f\u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
    "\u2009\u200a\u2028\u2029\u202f\u205f\u3000";

// Jinja raises here too. Any other Error may only be weigh's lack.
struct Raised : Error {
  explicit Raised(const std::string& message) : Error(ErrorKind::kInput, message) {}
};

[[noreturn]] void fail_lacking(std::string_view what);

// Python's types for a list, which allow less than a list does.
enum class Shape : std::uint8_t { kPlain, kTuple, kView, kGenerator };

enum class Kind : std::uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInteger,
  kReal,
  kText,
  kList,
  kMap,
  kNamespace,
  kLoop,
  kMacro
};

struct Value {
  Kind kind = Kind::kUndefined;
  double number = 0;  // or the index of a namespace or a macro
  std::string text;
  std::shared_ptr<const std::vector<Value>> parts;  // a map's are keys and values in turn
  std::uint64_t nested_bytes = 0;
  int nesting = 0;
  Shape shape = Shape::kPlain;
  std::shared_ptr<bool> is_spent;  // of a generator, which can be gone through once

  static Value of_flag(bool flag) { return {Kind::kBool, flag ? 1.0 : 0.0}; }
  static Value of_count(std::size_t count) { return {Kind::kInteger, static_cast<double>(count)}; }
  // These throw over the limits.
  static Value of_text(std::string_view text);
  static Value of_number(Kind kind, double number);
  static Value of_parts(Kind kind, std::vector<Value> parts, Shape shape = Shape::kPlain);
  static Value of_map(std::initializer_list<std::pair<std::string_view, Value>> entries);

  bool is_number() const { return kind == Kind::kBool || kind == Kind::kInteger || kind == Kind::kReal; }
  bool is_indexed() const { return kind == Kind::kText || (kind == Kind::kList && shape <= Shape::kTuple); }
  bool is_true() const;
  std::uint64_t bytes() const { return sizeof(Value) + text.size() + nested_bytes; }
  // Throws unless it is a whole number of a sane size.
  std::int64_t integer() const;
  // Throws unless it is a text.
  const std::string& string() const;
  // A list's items, a map's keys or a text's characters.
  std::vector<Value> items() const;
  // Undefined if there is no such key or index.
  Value at(const Value& key) const;
  // owner[key] or owner.key, which differ for the names of Python's own attributes.
  Value member(const Value& key, bool is_dotted) const;
  bool has(const Value& item) const;

  // As Python's str and json.dumps give it.
  std::string printed() const;
  std::string json() const;

  bool operator==(const Value& other) const;
};

// Throws for two values that have no order.
bool is_less(const Value& a, const Value& b);

bool is_among(std::string_view name, std::string_view names);
bool is_ascii(std::string_view text);
// Without the characters of `set` at that end.
std::string_view left_stripped(std::string_view text, std::string_view set = kSpaces);
std::string_view right_stripped(std::string_view text, std::string_view set = kSpaces);

}  // namespace weigh::jinja
