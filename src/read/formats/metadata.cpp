#include "read/formats/metadata.h"

#include <array>
#include <type_traits>
#include <utility>

#include "read/formats/little_endian.h"

namespace weigh {
namespace {

template <typename Number>
MetadataValue from_numbers(ValueType type, bool is_array, std::span<const Number> numbers) {
  return {
      type, is_array, numbers.size(), {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()}};
}

template <typename Number>
MetadataValue from_number(ValueType type, Number number) {
  return from_numbers(type, /*is_array=*/false, std::span<const Number>(&number, 1));
}

// Calls `convert` with item `index` in its own type.
template <typename Result, typename Convert>
std::optional<Result> read_item(const MetadataValue& value, std::uint64_t index, Convert convert) {
  if (value.is_array && index >= value.count) return std::nullopt;
  const std::size_t offset = value.is_array ? index * value_bytes(value.type) : 0;
  const auto as = [&]<typename Number>(Number) {
    return convert(load_number<Number>(value.encoded, offset));
  };
  // clang-format off
  switch (value.type) {
    case ValueType::kBool:
    case ValueType::kU8: return as(std::uint8_t{});
    case ValueType::kI8: return as(std::int8_t{});
    case ValueType::kU16: return as(std::uint16_t{});
    case ValueType::kI16: return as(std::int16_t{});
    case ValueType::kU32: return as(std::uint32_t{});
    case ValueType::kI32: return as(std::int32_t{});
    case ValueType::kU64: return as(std::uint64_t{});
    case ValueType::kI64: return as(std::int64_t{});
    case ValueType::kF32: return as(float{});
    case ValueType::kF64: return as(double{});
    default: return std::nullopt;
  }
  // clang-format on
}

}  // namespace

std::uint64_t value_bytes(ValueType type) {
  constexpr auto kBytes = std::to_array<std::uint8_t>({1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8});
  return kBytes[static_cast<std::size_t>(type)];
}

MetadataValue MetadataValue::u16(std::uint16_t value) { return from_number(ValueType::kU16, value); }

MetadataValue MetadataValue::i32(std::int32_t value) { return from_number(ValueType::kI32, value); }

MetadataValue MetadataValue::u32(std::uint32_t value) { return from_number(ValueType::kU32, value); }

MetadataValue MetadataValue::f32(double value) {
  return from_number(ValueType::kF32, static_cast<float>(value));
}

MetadataValue MetadataValue::boolean(bool value) {
  return from_number(ValueType::kBool, static_cast<std::uint8_t>(value));
}

MetadataValue MetadataValue::string(std::string_view value) {
  MetadataValue result{ValueType::kString};
  append_string(result.encoded, value);
  return result;
}

MetadataValue MetadataValue::array(std::span<const std::int32_t> values) {
  return from_numbers(ValueType::kI32, /*is_array=*/true, values);
}

MetadataValue MetadataValue::array(std::span<const float> values) {
  return from_numbers(ValueType::kF32, /*is_array=*/true, values);
}

MetadataValue MetadataValue::array(std::span<const std::string> values) {
  MetadataValue result{ValueType::kString, true, values.size()};
  for (const std::string& value : values) append_string(result.encoded, value);
  return result;
}

std::optional<std::uint64_t> MetadataValue::count_at(std::uint64_t index) const {
  return read_item<std::uint64_t>(*this, index, []<typename Number>(Number number) {
    std::optional<std::uint64_t> result;
    if constexpr (std::is_integral_v<Number>) {
      if (std::cmp_greater_equal(number, 0)) result = static_cast<std::make_unsigned_t<Number>>(number);
    }
    return result;
  });
}

std::optional<double> MetadataValue::real_at(std::uint64_t index) const {
  return read_item<double>(*this, index,
                           [](auto number) { return std::optional(static_cast<double>(number)); });
}

std::vector<std::string_view> MetadataValue::strings() const {
  std::vector<std::string_view> items;
  for (std::size_t offset = 0; type == ValueType::kString && offset < encoded.size();) {
    const auto length = load_number<std::uint64_t>(encoded, offset);
    items.push_back(std::string_view(encoded).substr(offset + sizeof length, length));
    offset += sizeof length + length;
  }
  return items;
}

void Metadata::set(std::string key, MetadataValue value) {
  const auto [position, is_new] = positions_.emplace(key, entries_.size());
  if (is_new) entries_.push_back({std::move(key)});
  entries_[position->second].value = std::move(value);
}

void Metadata::erase_if(const std::function<bool(std::string_view key)>& matches) {
  std::erase_if(entries_, [&](const MetadataEntry& entry) { return matches(entry.key); });
  positions_.clear();
  for (const MetadataEntry& entry : entries_) positions_.emplace(entry.key, positions_.size());
}

void Metadata::erase(std::string_view key) {
  erase_if([unwanted = std::string(key)](std::string_view other) { return other == unwanted; });
}

const MetadataValue* Metadata::find(std::string_view key) const {
  const auto position = positions_.find(key);
  return position == positions_.end() ? nullptr : &entries_[position->second].value;
}

std::uint64_t Metadata::count_or(std::string_view key, std::uint64_t fallback, std::uint64_t index) const {
  const MetadataValue* value = find(key);
  return value == nullptr ? fallback : value->count_at(index).value_or(fallback);
}

std::string Metadata::text_or(std::string_view key, std::string_view fallback) const {
  const MetadataValue* value = find(key);
  const bool is_text = value != nullptr && value->type == ValueType::kString && !value->is_array;
  return std::string(is_text ? value->strings().front() : fallback);
}

}  // namespace weigh
