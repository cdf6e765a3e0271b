// What a template computes with. Values never change, as in the sandbox that transformers uses.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weigh::jinja {

inline constexpr std::uint64_t kMostValueBytes = 1 << 20;
inline constexpr int kMostNesting = 200;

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
  kMacro
};

struct Value {
  Kind kind = Kind::kUndefined;
  double number = 0;  // or the index of a namespace or a macro
  std::string text;
  std::shared_ptr<const std::vector<Value>> parts;  // a map's are keys and values in turn
  std::uint64_t nested_bytes = 0;
  int nesting = 0;

  static Value of_flag(bool flag) { return {Kind::kBool, flag ? 1.0 : 0.0}; }
  static Value of_count(std::size_t count) { return {Kind::kInteger, static_cast<double>(count)}; }
  // These throw over the limits.
  static Value of_text(std::string_view text);
  static Value of_parts(Kind kind, std::vector<Value> parts);
  static Value of_map(std::initializer_list<std::pair<std::string_view, Value>> entries);

  bool is_number() const { return kind == Kind::kBool || kind == Kind::kInteger || kind == Kind::kReal; }
  bool is_true() const;
  std::uint64_t bytes() const { return sizeof(Value) + text.size() + nested_bytes; }
  // Throws unless it is a whole number of a sane size.
  std::int64_t integer() const;
  // A list's items, a map's keys or a text's characters.
  std::vector<Value> items() const;
  // Undefined if there is no such key or index.
  Value at(const Value& key) const;
  bool has(const Value& item) const;

  // As Python's str and json.dumps give it.
  std::string printed() const;
  std::string json() const;

  bool operator==(const Value& other) const;
};

// Throws for two values that have no order.
bool is_less(const Value& a, const Value& b);

}  // namespace weigh::jinja
