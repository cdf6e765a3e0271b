#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/units.h"
#include "formats/gguf.h"
#include "formats/header_cursor.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMaxKeys = 1'000'000;

[[noreturn]] void damaged(const HeaderCursor& cursor, std::string_view fault) {
  fail("{}: {}. The file is damaged; download it again.", cursor.file_name(), fault);
}

std::string_view take_string(HeaderCursor& cursor) {
  return cursor.take(cursor.take_number<std::uint64_t>());
}

ValueType take_value_type(HeaderCursor& cursor, std::string_view key) {
  const auto id = cursor.take_number<std::uint32_t>();
  if (id > static_cast<std::uint32_t>(ValueType::kF64)) {
    damaged(cursor, fmt::format("key {} has the unknown value type {}", key, id));
  }
  return static_cast<ValueType>(id);
}

MetadataValue take_value(HeaderCursor& cursor, std::string_view key) {
  MetadataValue value{take_value_type(cursor, key)};
  if (value.type == ValueType::kArray) {
    value.is_array = true;
    value.type = take_value_type(cursor, key);
    value.count = cursor.take_number<std::uint64_t>();
    if (value.type == ValueType::kArray)
      damaged(cursor, fmt::format("key {} nests arrays, which ggml forbids", key));
  }
  const std::uint64_t start = cursor.position();
  if (value.type == ValueType::kString) {
    cursor.require(value.count, sizeof(std::uint64_t));
    for (std::uint64_t i = 0; i < value.count; ++i) take_string(cursor);
  } else {
    cursor.require(value.count, value_bytes(value.type));
    cursor.take(value.count * value_bytes(value.type));
  }
  value.encoded = cursor.since(start);
  return value;
}

StoredTensor take_tensor(HeaderCursor& cursor) {
  StoredTensor tensor{std::string(take_string(cursor))};
  const auto rank = cursor.take_number<std::uint32_t>();
  if (rank > kMaxRank) damaged(cursor, fmt::format("tensor {} claims {} dimensions", tensor.name, rank));
  std::uint64_t values = 1;
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    tensor.shape.insert(tensor.shape.begin(), cursor.take_number<std::uint64_t>());
    if (__builtin_mul_overflow(values, tensor.shape.front(), &values) || values >> 60 != 0) {
      damaged(cursor, fmt::format("tensor {} has an impossible shape", tensor.name));
    }
  }
  const auto id = cursor.take_number<std::int32_t>();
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
  tensor.offset = cursor.take_number<std::uint64_t>();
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
  HeaderCursor cursor(*file.source);
  Checkpoint checkpoint{Format::kGguf, {std::move(file)}};
  cursor.take(4);
  const auto version = cursor.take_number<std::uint32_t>();
  if (version != 2 && version != 3) {
    fail("{} is GGUF version {}; weigh reads versions 2 and 3. Convert the original model again.",
         cursor.file_name(), version);
  }
  const auto tensor_count = cursor.take_number<std::uint64_t>();
  const auto key_count = cursor.take_number<std::uint64_t>();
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
