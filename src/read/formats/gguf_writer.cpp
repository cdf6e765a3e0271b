#include "base/core/error.h"
#include "read/formats/gguf.h"
#include "read/formats/little_endian.h"

namespace weigh {
namespace {

constexpr std::uint32_t kVersion = 3;

void append_entry(std::string& bytes, const MetadataEntry& entry) {
  append_string(bytes, entry.key);
  if (entry.value.is_array) append_number(bytes, static_cast<std::int32_t>(ValueType::kArray));
  append_number(bytes, static_cast<std::int32_t>(entry.value.type));
  if (entry.value.is_array) append_number(bytes, entry.value.count);
  bytes += entry.value.encoded;
}

void append_record(std::string& bytes, const StoredTensor& tensor) {
  const DTypeInfo& type = dtype_info(tensor.type);
  if (tensor.name.size() > kGgufMaxNameBytes || tensor.shape.size() > kGgufMaxRank ||
      type.ggml_id == kNoGgmlId || row_length(tensor.shape) % type.block_values != 0) {
    fail(
        "GGUF cannot hold tensor {} as {} {}: names have at most {} bytes, shapes {} dimensions, and rows "
        "whole blocks.",
        tensor.name, type.name, format_shape(tensor.shape), kGgufMaxNameBytes, kGgufMaxRank);
  }
  append_string(bytes, tensor.name);
  append_number(bytes, static_cast<std::uint32_t>(tensor.shape.size()));
  for (std::size_t axis = tensor.shape.size(); axis > 0; --axis) append_number(bytes, tensor.shape[axis - 1]);
  append_number<std::int32_t>(bytes, type.ggml_id);
  append_number(bytes, tensor.offset);
}

}  // namespace

GgufHeader write_gguf_header(const Metadata& metadata, std::span<StoredTensor> tensors) {
  const std::uint64_t alignment = metadata.count_or("general.alignment", kGgufDefaultAlignment);
  std::string bytes = "GGUF";
  append_number(bytes, kVersion);
  append_number<std::uint64_t>(bytes, tensors.size());
  append_number<std::uint64_t>(bytes, metadata.entries().size());
  for (const MetadataEntry& entry : metadata.entries()) append_entry(bytes, entry);

  std::uint64_t data_bytes = 0;
  for (StoredTensor& tensor : tensors) {
    tensor.offset = data_bytes;
    tensor.bytes = stored_bytes(tensor.type, element_count(tensor.shape));
    append_record(bytes, tensor);
    data_bytes = checked_add(data_bytes, round_up(tensor.bytes, alignment));
  }
  bytes.resize(round_up(bytes.size(), alignment));
  for (StoredTensor& tensor : tensors) tensor.offset += bytes.size();
  const std::uint64_t file_bytes = checked_add(bytes.size(), data_bytes);
  return {std::move(bytes), file_bytes};
}

}  // namespace weigh
