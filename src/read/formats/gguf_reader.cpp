#include <algorithm>
#include <bit>

#include "base/core/error.h"
#include "base/core/units.h"
#include "read/formats/gguf.h"
#include "read/formats/header_cursor.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMaxKeys = 1'000'000;

// A header is tiny or holds megabytes of vocabulary, and a round trip costs as much as a megabyte.
constexpr std::uint64_t kRemoteStepBytes = 2 * kMiB;

// Knows how this file writes numbers.
struct GgufCursor : HeaderCursor {
  using HeaderCursor::HeaderCursor;

  bool is_big_endian = false;
  bool has_short_lengths = false;  // version 1

  std::uint32_t take_u32() {
    const auto number = take_number<std::uint32_t>();
    return is_big_endian ? __builtin_bswap32(number) : number;
  }
  std::uint64_t take_u64() {
    const auto number = take_number<std::uint64_t>();
    return is_big_endian ? __builtin_bswap64(number) : number;
  }
  // A count, a string's length or a dimension.
  std::uint64_t take_length() { return has_short_lengths ? take_u32() : take_u64(); }
};

[[noreturn]] void damaged(const HeaderCursor& cursor, std::string_view fault) {
  fail("{}: {}. The file is damaged; download it again.", cursor.file_name(), fault);
}

std::string_view take_string(GgufCursor& cursor) { return cursor.take(cursor.take_length()); }

ValueType take_value_type(GgufCursor& cursor, std::string_view key) {
  const auto id = cursor.take_u32();
  if (id > static_cast<std::uint32_t>(ValueType::kF64)) {
    damaged(cursor, fmt::format("key {} has the unknown value type {}", key, id));
  }
  return static_cast<ValueType>(id);
}

// These two give the little-endian encoding of version 3, whatever the file's.
std::string take_strings(GgufCursor& cursor, std::uint64_t count) {
  cursor.require(count, sizeof(std::uint32_t));
  if (!cursor.is_big_endian && !cursor.has_short_lengths) {
    const std::uint64_t start = cursor.position();
    for (std::uint64_t i = 0; i < count; ++i) take_string(cursor);
    return std::string(cursor.since(start));
  }
  std::string encoded;
  for (std::uint64_t i = 0; i < count; ++i) append_string(encoded, take_string(cursor));
  return encoded;
}

std::string take_numbers(GgufCursor& cursor, std::uint64_t count, std::uint64_t width) {
  cursor.require(count, width);
  std::string encoded(cursor.take(count * width));
  if (cursor.is_big_endian) {
    for (std::uint64_t i = 0; i < count; ++i)
      std::ranges::reverse(std::span(encoded).subspan(i * width, width));
  }
  return encoded;
}

MetadataValue take_value(GgufCursor& cursor, std::string_view key) {
  MetadataValue value{take_value_type(cursor, key)};
  if (value.type == ValueType::kArray) {
    value.is_array = true;
    value.type = take_value_type(cursor, key);
    value.count = cursor.take_length();
    if (value.type == ValueType::kArray)
      damaged(cursor, fmt::format("key {} nests arrays, which ggml forbids", key));
  }
  value.encoded = value.type == ValueType::kString
                      ? take_strings(cursor, value.count)
                      : take_numbers(cursor, value.count, value_bytes(value.type));
  return value;
}

StoredTensor take_tensor(GgufCursor& cursor) {
  StoredTensor tensor{std::string(take_string(cursor))};
  const auto rank = cursor.take_u32();
  if (rank > kMaxRank)
    damaged(cursor,
            fmt::format("tensor {} claims {} dimensions, over the limit of {}", tensor.name, rank, kMaxRank));
  std::uint64_t values = 1;
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    tensor.shape.insert(tensor.shape.begin(), cursor.take_length());
    if (__builtin_mul_overflow(values, tensor.shape.front(), &values) || values >> 60 != 0) {
      damaged(cursor, fmt::format("tensor {} has an impossible shape", tensor.name));
    }
  }
  const auto id = cursor.take_u32();
  const std::optional<DType> type = dtype_from_ggml_id(id);
  if (!type) {
    fail("{}: tensor {} has type {}, which stock ggml does not define. Use the fork that wrote the file.",
         cursor.file_name(), tensor.name, id);
  }
  if (row_length(tensor.shape) % dtype_info(*type).block_values != 0) {
    damaged(cursor,
            fmt::format("the rows of tensor {} do not fill whole {} blocks", tensor.name, dtype_name(*type)));
  }
  tensor.type = *type;
  tensor.offset = cursor.take_u64();
  tensor.bytes = stored_bytes(*type, values);
  return tensor;
}

// ggml demands that each tensor start where the padded one before it ends.
void place_tensors(Checkpoint& checkpoint, const HeaderCursor& cursor) {
  const std::uint64_t alignment = checkpoint.metadata.count_or("general.alignment", kGgufDefaultAlignment);
  if (!std::has_single_bit(alignment))
    damaged(cursor, fmt::format("alignment {} is no power of two", alignment));
  WeightFile& file = checkpoint.files.front();
  file.header_bytes = cursor.position();
  file.data_offset = round_up(file.header_bytes, alignment);
  std::uint64_t next = 0;
  std::uint64_t end = file.header_bytes;
  for (StoredTensor& tensor : checkpoint.tensors) {
    if (tensor.offset != next) {
      damaged(cursor,
              fmt::format("tensor {} is at offset {} instead of {}", tensor.name, tensor.offset, next));
    }
    next = checked_add(next, round_up(tensor.bytes, alignment));
    tensor.offset = checked_add(tensor.offset, file.data_offset);
    end = checked_add(tensor.offset, tensor.bytes);
  }
  if (end > file.source->size()) {
    fail("{} is truncated: it has {} bytes, and its header describes {}. Download it again.",
         cursor.file_name(), format_exact(file.source->size()), format_exact(end));
  }
}

}  // namespace

Checkpoint read_gguf(WeightFile file) {
  GgufCursor cursor(*file.source, kRemoteStepBytes);
  Checkpoint checkpoint{Format::kGguf, {std::move(file)}};
  cursor.take(4);
  std::uint32_t version = cursor.take_u32();
  // No flag gives the byte order, but no version is a multiple of 65,536.
  checkpoint.is_big_endian = cursor.is_big_endian = version % 65536 == 0;
  if (cursor.is_big_endian) version = __builtin_bswap32(version);
  if (version < 1 || version > 3) {
    fail("{} is GGUF version {}; weigh reads versions 1 to 3. Check that the file is intact.",
         cursor.file_name(), version);
  }
  cursor.has_short_lengths = version == 1;
  if (version == 1 || cursor.is_big_endian) {
    checkpoint.warnings.push_back(
        fmt::format("{} is {}. Convert the original model again to run it here.", cursor.file_name(),
                    version == 1 ? "GGUF version 1, which llama.cpp no longer loads"
                                 : "big-endian, which llama.cpp loads only on big-endian machines"));
  }
  const auto tensor_count = cursor.take_length();
  const auto key_count = cursor.take_length();
  if (tensor_count > kMaxTensors || key_count > kMaxKeys) {
    fail("{} claims {} tensors and {} keys; the limits are {} and {}. Check that the file is intact.",
         cursor.file_name(), tensor_count, key_count, format_exact(kMaxTensors), format_exact(kMaxKeys));
  }
  for (std::uint64_t i = 0; i < key_count; ++i) {
    std::string key(take_string(cursor));
    if (checkpoint.metadata.find(key) != nullptr) damaged(cursor, fmt::format("key {} occurs twice", key));
    MetadataValue value = take_value(cursor, key);
    checkpoint.metadata.set(std::move(key), std::move(value));
  }
  for (std::uint64_t i = 0; i < tensor_count; ++i) checkpoint.tensors.push_back(take_tensor(cursor));
  place_tensors(checkpoint, cursor);
  return checkpoint;
}

}  // namespace weigh
