// Read-only access to small JSON as Python writes it: Infinity, NaN and a byte-order mark are accepted.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace Json {
class Value;
}

namespace weigh {

inline constexpr int kMaxJsonDepth = 100;

// A value and the path to it. Cheap to copy; keeps its document alive. A missing member and null are the
// same. Reading a value as the wrong type throws an Error that names the file and the key.
class JsonNode {
 public:
  JsonNode() = default;

  // `origin` names the file in messages.
  static JsonNode parse(std::string_view text, std::string origin);

  // An object whose members are all texts.
  static JsonNode of_texts(std::span<const std::pair<std::string, std::string>> members, std::string origin);

  explicit operator bool() const;
  JsonNode operator[](std::string_view key) const;
  // The first of `keys` that is present; if none is, the missing first.
  JsonNode first_of(std::initializer_list<std::string_view> keys) const;
  // True for a key that is written out, even as null.
  bool has(std::string_view key) const;
  // This object, with the members that it does not write out taken from `defaults`.
  JsonNode over(const JsonNode& defaults) const;

  // This object, or an empty one, with `key` set.
  JsonNode with(std::string_view key, const JsonNode& value) const;

  bool is_object() const;
  bool is_array() const;
  bool is_string() const;
  bool is_number() const;
  bool is_bool() const;

  std::uint64_t count() const;  // a whole number, zero or more
  double real() const;
  bool flag() const;
  std::string text() const;

  std::uint64_t count_or(std::uint64_t fallback) const { return *this ? count() : fallback; }
  double real_or(double fallback) const { return *this ? real() : fallback; }
  bool flag_or(bool fallback) const { return *this ? flag() : fallback; }
  std::string text_or(std::string_view fallback) const { return *this ? text() : std::string(fallback); }

  // Both are empty for a missing value.
  std::vector<JsonNode> items() const;
  std::vector<std::string> keys() const;  // sorted
  std::vector<std::string> keys_as_written() const;

  // Compact, with sorted keys.
  std::string dump() const;
  // "config.json: rope_scaling.factor"
  std::string where() const;

 private:
  JsonNode child(const Json::Value* value, std::string_view step) const;
  [[noreturn]] void expected(std::string_view what) const;

  std::shared_ptr<const Json::Value> value_;
  std::string origin_;
  std::string path_;
};

}  // namespace weigh
