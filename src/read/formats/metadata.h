// A file's key-value pairs. GGUF's value types cover every format's.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weigh {

// Numbered as in GGUF.
// clang-format off
enum class ValueType : std::uint8_t { kU8, kI8, kU16, kI16, kU32, kI32, kF32, kBool, kString, kArray, kU64, kI64, kF64 };
// clang-format on

// Zero for strings and arrays.
std::uint64_t value_bytes(ValueType type);

// A scalar, or an array of scalars. It stays in GGUF's little-endian encoding, so a vocabulary of 250,000
// strings is one allocation.
struct MetadataValue {
  ValueType type = ValueType::kU8;  // of the items, for an array
  bool is_array = false;
  std::uint64_t count = 1;
  std::string encoded;

  static MetadataValue u16(std::uint16_t value);
  static MetadataValue i32(std::int32_t value);
  static MetadataValue u32(std::uint32_t value);
  static MetadataValue f32(double value);
  static MetadataValue boolean(bool value);
  static MetadataValue string(std::string_view value);
  static MetadataValue array(std::span<const std::int32_t> values);
  static MetadataValue array(std::span<const float> values);
  static MetadataValue array(std::span<const std::string> values);

  // Empty when the item is missing, or is not of that kind. A scalar answers for every index.
  std::optional<std::uint64_t> count_at(std::uint64_t index = 0) const;
  std::optional<double> real_at(std::uint64_t index = 0) const;
  // Empty unless the type is kString. The views point into this value.
  std::vector<std::string_view> strings() const;

  bool operator==(const MetadataValue&) const = default;
};

struct MetadataEntry {
  std::string key;
  MetadataValue value;
};

// Keeps the order in which keys were first set.
class Metadata {
 public:
  void set(std::string key, MetadataValue value);
  // Removes the keys that `matches`. The others keep their order.
  void erase_if(const std::function<bool(std::string_view key)>& matches);
  void erase(std::string_view key);
  const MetadataValue* find(std::string_view key) const;
  const std::vector<MetadataEntry>& entries() const { return entries_; }

  std::uint64_t count_or(std::string_view key, std::uint64_t fallback, std::uint64_t index = 0) const;
  std::string text_or(std::string_view key, std::string_view fallback) const;

 private:
  std::vector<MetadataEntry> entries_;
  std::map<std::string, std::size_t, std::less<>> positions_;
};

}  // namespace weigh
