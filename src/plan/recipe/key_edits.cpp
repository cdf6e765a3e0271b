#include "plan/recipe/key_edits.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/core/error.h"
#include "base/core/json_node.h"
#include "base/core/sizes.h"
#include "base/core/text.h"
#include "base/io/user_text.h"
#include "plan/recipe/key_rules.h"
#include "plan/recipe/template_edits.h"
#include "read/chat/renderer.h"
#include "read/formats/little_endian.h"

namespace weigh {
namespace {

constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"u8", "i8", "u16", "i16", "u32", "i32", "f32", "bool", "str", "list", "u64", "i64", "f64"});

bool matches_any(std::string_view key, std::string_view patterns) {
  return std::ranges::any_of(split(patterns, ' '),
                             [&](std::string_view pattern) { return matches_wildcard(pattern, key); });
}

template <typename Number>
bool append_whole(std::string& encoded, std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  append_number(encoded, number);
  return error == std::errc() && end == text.end();
}

// False if the type cannot hold it.
bool append_item(std::string& encoded, ValueType type, std::string_view text) {
  const std::string word = to_lower(trim(text));
  const std::optional<double> real = parse_real(word);
  // clang-format off
  switch (type) {
    case ValueType::kU8: return append_whole<std::uint8_t>(encoded, word);
    case ValueType::kI8: return append_whole<std::int8_t>(encoded, word);
    case ValueType::kU16: return append_whole<std::uint16_t>(encoded, word);
    case ValueType::kI16: return append_whole<std::int16_t>(encoded, word);
    case ValueType::kU32: return append_whole<std::uint32_t>(encoded, word);
    case ValueType::kI32: return append_whole<std::int32_t>(encoded, word);
    case ValueType::kU64: return append_whole<std::uint64_t>(encoded, word);
    case ValueType::kI64: return append_whole<std::int64_t>(encoded, word);
    case ValueType::kF64: append_number(encoded, real.value_or(0)); return real.has_value();
    case ValueType::kF32:
      if (!real || std::abs(*real) > FLT_MAX) return false;
      append_number(encoded, static_cast<float>(*real));
      return true;
    case ValueType::kBool:
      encoded += static_cast<char>(word == "true" || word == "1");
      return matches_any(word, "true false 1 0");
    default: append_string(encoded, text); return true;
  }
  // clang-format on
}

ValueType type_of_new_key(std::string_view key, std::string_view text) {
  if (key.starts_with("general.")) return key.ends_with(".count") ? ValueType::kU32 : ValueType::kString;
  if (matches_any(to_lower(text), "true false")) return ValueType::kBool;
  if (parse_unsigned(text)) return ValueType::kU32;
  return !parse_real(text)                            ? ValueType::kString
         : contains(text, ".") || contains(text, "e") ? ValueType::kF32
                                                      : ValueType::kI32;
}

// A token may be given by its text.
std::string token_number(const Metadata& metadata, std::string_view key, std::string_view text) {
  const MetadataValue* stored = metadata.find("tokenizer.ggml.tokens");
  const std::vector<std::string_view> tokens =
      stored != nullptr ? stored->strings() : std::vector<std::string_view>();
  const std::uint64_t id =
      parse_unsigned(trim(text)).value_or(std::ranges::find(tokens, text) - tokens.begin());
  if (id >= tokens.size() && stored != nullptr)
    fail_usage(
        "{} must be a token's text, or a number below {}, and '{:.60}' is neither. Check the tokenizer.", key,
        tokens.size(), text);
  return std::to_string(id);
}

MetadataValue value_for(const Metadata& metadata, const std::string& key, std::string text) {
  const MetadataValue* old = metadata.find(key);
  const std::optional<KeyForm> read = form_read_by_llama_cpp(metadata, key);
  if (read && key.ends_with("_token_id")) text = token_number(metadata, key, text);
  const auto [type, is_list] =
      read.value_or(old != nullptr ? KeyForm{old->type, old->is_array} : KeyForm{type_of_new_key(key, text)});
  MetadataValue value{type, is_list, 0};
  std::vector<std::string> items = {text};
  if (is_list) {
    if (!trim(text).starts_with('[')) fail_usage(R"({} is a list. Write it in JSON, as in ["a", "b"].)", key);
    items.clear();
    for (const JsonNode& item : JsonNode::parse(text, "--set " + key).items())
      items.push_back(item.is_string() ? item.text() : item.dump());
  }
  for (const std::string& item : items) {
    if (!append_item(value.encoded, value.type, item))
      fail_usage("{} has the type {}, which cannot hold '{:.60}'. Give a value of that type.", key,
                 kTypeNames[static_cast<std::size_t>(value.type)], item);
  }
  value.count = items.size();
  return value;
}

std::string near_keys(const Metadata& metadata, std::string_view key) {
  std::vector<std::string> near;
  for (const MetadataEntry& entry : metadata.entries()) {
    if (entry.key.ends_with("." + to_lower(split(key, '.').back()))) near.push_back(entry.key);
  }
  return near.empty() ? "`weigh inspect --metadata` lists the keys."
                      : fmt::format("It has {}.", join(near, " and "));
}

std::pair<std::string, std::string> key_and_text(const std::string& edit) {
  const std::size_t sign = edit.find('=');
  const std::string key(trim(std::string_view(edit).substr(0, sign)));
  if (sign == std::string::npos || key.empty() || key.size() > 255 ||
      !std::ranges::all_of(key, [](char letter) { return letter > ' ' && letter <= '~'; }))
    fail_usage("--set '{:.100}' is not a key and a value. Write it as in general.name=Mine.", edit);
  return {key, edit.substr(sign + 1)};
}

}  // namespace

std::string read_chat_template(const std::string& path) {
  if (path.empty()) return {};
  UserText file = read_user_text(path, 32 * kMiB);
  if (!file.is_whole)
    fail("{} is too large for a chat template. Name the model's chat_template.jinja.", path);
  if (path.ends_with(".json")) {
    const JsonNode inner = JsonNode::parse(file.text, path)["chat_template"];
    if (!inner.is_string()) fail("{} has no chat_template that is one text. Name a file of Jinja.", path);
    file.text = inner.text();
  }
  require_valid_template(file.text, path);
  if (!contains(file.text, "messages"))
    fail("{} never reads `messages`, so it is no chat template. Name the model's chat_template.jinja.", path);
  return file.text;
}

void apply_edits(const KeyEdits& edits, const std::string& chat_template,
                 std::span<const std::string> tensors, Metadata& metadata,
                 std::vector<std::string>& warnings) {
  for (const std::string& key : edits.unsets) {
    if (metadata.find(key) == nullptr)
      fail_usage("the model has no key '{}' to remove. {}", key, near_keys(metadata, key));
    require_removable(metadata, key);
    metadata.erase(key);
  }
  if (!chat_template.empty()) replace_chat_template(chat_template, metadata, warnings);
  std::vector<std::pair<std::string, std::string>> sets(edits.sets.size());
  std::ranges::transform(edits.sets, sets.begin(), key_and_text);
  // The usual template goes first, so that one for tools that is set with it stays.
  for (const auto& [key, text] : sets) {
    if (key == "tokenizer.chat_template" || key.starts_with("tokenizer.chat_template."))
      require_valid_template(text, "--set " + key);
    if (key == "tokenizer.chat_template") replace_chat_template(text, metadata, warnings);
  }
  for (const auto& [key, text] : sets) {
    MetadataValue value = value_for(metadata, key, text);
    require_settable(metadata, tensors, key, value);
    if (metadata.find(key) == nullptr && !key.starts_with("general.") &&
        !form_read_by_llama_cpp(metadata, key))
      warnings.push_back(
          fmt::format("{} is a new key, which llama.cpp will not read as far as weigh knows. {}", key,
                      near_keys(metadata, key)));
    metadata.set(key, std::move(value));
  }
}

}  // namespace weigh
