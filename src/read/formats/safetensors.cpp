#include "read/formats/safetensors.h"

#include <algorithm>

#include "base/core/error.h"
#include "base/core/units.h"
#include "read/formats/little_endian.h"
#include "read/formats/side_files.h"
#include "read/formats/strict_json.h"

namespace weigh {
namespace {

namespace json = simdjson::ondemand;

constexpr std::uint64_t kLengthBytes = 8;

[[noreturn]] void bad_tensor(const WeightFile& file, std::string_view tensor, std::string_view fault) {
  fail("{}: tensor {} {}. The file is damaged; download it again.", file.source->name(), tensor, fault);
}

Shape read_numbers(json::array numbers, const WeightFile& file, std::string_view tensor) {
  Shape values;
  for (const std::uint64_t value : numbers) {
    if (values.size() == kMaxRank)
      bad_tensor(file, tensor, fmt::format("is over the limit of {} dimensions", kMaxRank));
    values.push_back(value);
  }
  return values;
}

void check_size(const StoredTensor& tensor, const WeightFile& file) {
  std::uint64_t values = 1;
  for (const std::uint64_t dimension : tensor.shape) {
    if (__builtin_mul_overflow(values, dimension, &values) || values >> 60 != 0) {
      bad_tensor(file, tensor.name, fmt::format("has the impossible shape {}", format_shape(tensor.shape)));
    }
  }
  if (tensor.type == DType::kUnknown) return;
  if (values % dtype_info(tensor.type).block_values != 0)
    bad_tensor(file, tensor.name, "does not fill whole bytes");
  if (stored_bytes(tensor.type, values) != tensor.bytes) {
    bad_tensor(file, tensor.name,
               fmt::format("is {} {}, which takes {} bytes, but its offsets span {}", dtype_name(tensor.type),
                           format_shape(tensor.shape), stored_bytes(tensor.type, values), tensor.bytes));
  }
}

void read_tensor(std::string_view name, json::object fields, Checkpoint& checkpoint) {
  const WeightFile& file = checkpoint.files.front();
  std::optional<std::string_view> dtype;
  std::optional<Shape> shape;
  Shape offsets;
  for (auto field : fields) {
    const std::string_view key = field.unescaped_key();
    if (key == "dtype") dtype = field.value().get_string().value();
    if (key == "shape") shape = read_numbers(field.value(), file, name);
    if (key == "data_offsets") offsets = read_numbers(field.value(), file, name);
  }
  if (!dtype || !shape || offsets.size() != 2)
    bad_tensor(file, name, "lacks its dtype, shape or two data_offsets");
  if (offsets[1] < offsets[0] || offsets[1] >> 62 != 0) bad_tensor(file, name, "has impossible data_offsets");

  DType type = dtype_from_name(*dtype).value_or(DType::kUnknown);
  if (!dtype_info(type).in_safetensors) {
    type = DType::kUnknown;
    if (checkpoint.warnings.empty()) {
      checkpoint.warnings.push_back(
          fmt::format("{} has the unknown dtype {:.40} ({}). Its size is taken from its offsets.",
                      file.source->name(), *dtype, name));
    }
  }
  checkpoint.tensors.push_back({std::string(name), std::move(*shape), type, 0, file.data_offset + offsets[0],
                                offsets[1] - offsets[0]});
  check_size(checkpoint.tensors.back(), file);
}

void read_entries(const simdjson::padded_string& text, Checkpoint& checkpoint) {
  const std::string& file = checkpoint.files.front().source->name();
  json::parser parser;
  std::string_view name;
  try {
    json::document document = parser.iterate(text);
    for (auto entry : document.get_object()) {
      name = entry.unescaped_key();
      json::value value = entry.value();
      if (name != "__metadata__") {
        read_tensor(name, value, checkpoint);
      } else if (value.type() != json::json_type::null) {
        for (auto pair : value.get_object()) {
          const std::string_view key = pair.unescaped_key();
          checkpoint.metadata.set(std::string(key), MetadataValue::string(pair.value()));
        }
      }
    }
    if (document.current_location().error() == simdjson::SUCCESS) {
      throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
    }
  } catch (const simdjson::simdjson_error& error) {
    fail("{}: the header is not valid safetensors JSON{}{} ({}). The file is damaged; download it again.",
         file, name.empty() ? "" : " near ", name, error.what());
  }
}

// Tensors must tile the data exactly, so that no byte is counted twice or hidden.
void check_coverage(const Checkpoint& checkpoint) {
  const WeightFile& file = checkpoint.files.front();
  std::uint64_t end = file.data_offset;
  for (const StoredTensor& tensor : checkpoint.tensors) {
    if (tensor.offset < end) bad_tensor(file, tensor.name, "overlaps the one before it");
    if (tensor.offset > end)
      bad_tensor(file, tensor.name, fmt::format("follows a gap of {} bytes", tensor.offset - end));
    end += tensor.bytes;
  }
  const std::uint64_t size = file.source->size();
  if (size < end) {
    fail("{} is truncated: it has {} bytes, and its header describes {}. Download it again.",
         file.source->name(), format_exact(size), format_exact(end));
  }
  if (size > end) {
    fail("{} has {} bytes after its last tensor. The file is damaged; download it again.",
         file.source->name(), format_exact(size - end));
  }
}

}  // namespace

std::uint64_t safetensors_header_end(std::string_view head) {
  if (head.size() < kLengthBytes) return 0;
  const auto length = load_number<std::uint64_t>(head);
  return length <= kMaxHeaderBytes ? kLengthBytes + length : 0;
}

Checkpoint read_safetensors(WeightFile file) {
  const SourcePtr source = file.source;
  const std::string head = read_head(*source, kLengthBytes);
  file.header_bytes = head.size() == kLengthBytes ? load_number<std::uint64_t>(head) : source->size();
  if (file.header_bytes > source->size() - head.size()) {
    fail("{} is truncated: it has {} bytes, fewer than its header alone. Download it again.", source->name(),
         format_exact(source->size()));
  }
  file.data_offset = kLengthBytes + file.header_bytes;
  const simdjson::padded_string text = read_padded(*source, {kLengthBytes, file.header_bytes});

  Checkpoint checkpoint{Format::kSafetensors, {std::move(file)}};
  read_entries(text, checkpoint);
  std::ranges::stable_sort(checkpoint.tensors, {},
                           [](const StoredTensor& tensor) { return std::pair(tensor.offset, tensor.bytes); });
  check_coverage(checkpoint);
  return checkpoint;
}

}  // namespace weigh
