// The schemes whose codes stand for floats: FP8, MXFP4, MXFP8, NVFP4 and bitsandbytes, and plain int8.

#include <algorithm>
#include <array>

#include "base/codecs/codec.h"
#include "base/core/error.h"
#include "read/decode/stored.h"
#include "read/decode/unpack.h"
#include "read/model/companions.h"

namespace weigh {
namespace {

// The rows and columns that share a scale, as the config states them.
Shape stated_block(const Model& model) {
  const JsonNode settings = quantization_config(model);
  JsonNode block = settings["weight_block_size"];
  for (const std::string& group : settings["config_groups"].keys()) {
    if (!block) block = settings["config_groups"][group]["weights"]["block_structure"];
  }
  return block.is_array() && block.items().size() == 2
             ? Shape{block.items()[0].count(), block.items()[1].count()}
             : Shape{128, 128};
}

// How many of `length` values share each of `scales`. Only a stated block may leave a ragged edge.
std::uint64_t span_of(const PackedRows& rows, std::uint64_t length, std::uint64_t scales,
                      std::uint64_t stated) {
  if (stated > 0 && ceil_div(length, stated) == scales) return stated;
  rows.expect(scales > 0 && length % scales == 0);
  return length / scales;
}

// In schemes of small floats, scales of plain bytes are floats too.
std::vector<float> own_scales(const PackedRows& rows, DType type) {
  StoredTensor scales = rows.require({"_scale_inv", "weight_scale", "scales", ".scale", "proj_scale"});
  scales.type = type;
  return rows.own_values(scales);
}

}  // namespace

const StoredTensor* PackedRows::find(std::initializer_list<std::string_view> endings) const {
  return find_companion(model.checkpoint, weight, endings);
}

const StoredTensor& PackedRows::require(std::initializer_list<std::string_view> endings) const {
  const StoredTensor* found = find(endings);
  if (found == nullptr)
    fail("tensor {} lacks its {}. Check that every shard is there.", codes().name, *endings.begin());
  return *found;
}

void PackedRows::expect(bool is_sound) const {
  if (!is_sound)
    fail("the codes and scales of {} do not fit together. Start from the model's 16-bit weights.",
         weight.name);
}

std::vector<std::uint8_t> PackedRows::own_bytes(const StoredTensor& tensor) const {
  const std::uint64_t row_bytes = tensor.bytes / row_count(weight.shape);
  expect(row_bytes * 8 >= width() * weight.packing.bits);
  std::vector<std::uint8_t> bytes(count * row_bytes);
  read_bytes(model.checkpoint, tensor, first * row_bytes, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::vector<float> PackedRows::own_values(const StoredTensor& tensor) const {
  const std::uint64_t each = element_count(tensor.shape) / row_count(weight.shape);
  expect(each > 0 && element_count(tensor.shape) % row_count(weight.shape) == 0);
  return read_values(model.checkpoint, tensor, first * each, count * each);
}

void unpack_scaled(const PackedRows& rows, std::span<float> out) {
  const Checkpoint& checkpoint = rows.model.checkpoint;
  const Shape& shape = rows.weight.shape;
  const StoredTensor& scales =
      rows.require({"weight_scale", "_scale_inv", ".SCB", ".scale", ".scale_weight", "proj_scale"});
  const StoredTensor* zeros = rows.find({".weight_zero_point"});
  const float unit = scales.name.ends_with(".SCB") ? 127 : 1;

  // A stack of experts has one grid of scales for each, or one scale for all.
  const std::uint64_t height =
      shape.size() > 2 && element_count(scales.shape) > 1 ? shape.end()[-2] : row_count(shape);
  const std::uint64_t columns = scales.shape.size() == shape.size() ? row_length(scales.shape) : 1;
  rows.expect(columns > 0);
  const std::uint64_t lines = element_count(scales.shape) / columns / (row_count(shape) / height);
  const Shape stated = stated_block(rows.model);
  const std::uint64_t block_rows = span_of(rows, height, lines, stated[0]);
  const std::uint64_t block_columns = span_of(rows, rows.width(), columns, stated[1]);
  const auto line_of = [&](std::uint64_t row) {
    return (row / height * lines + row % height / block_rows) * columns;
  };

  const std::uint64_t start = line_of(rows.first);
  const std::uint64_t count = line_of(rows.first + rows.count - 1) + columns - start;
  const std::vector<float> factors = read_values(checkpoint, scales, start, count);
  const std::vector<float> offsets =
      zeros != nullptr ? read_values(checkpoint, *zeros, start, count) : std::vector<float>(count);
  read_values(checkpoint, rows.codes(), rows.first * rows.width(), out);
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    for (std::uint64_t block = 0; block < columns; ++block) {
      const std::uint64_t at = line_of(rows.first + row) + block - start;
      const std::uint64_t left = block * block_columns;
      const float factor = factors[at] / unit;
      for (float& value :
           out.subspan(row * rows.width() + left, std::min(block_columns, rows.width() - left)))
        value = (value - offsets[at]) * factor;
    }
  }
}

void unpack_small_floats(const PackedRows& rows, std::span<float> out) {
  constexpr std::array<float, 16> kE2M1 = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};
  const Checkpoint& checkpoint = rows.model.checkpoint;
  const Scheme scheme = rows.weight.packing.scheme;
  const std::vector<std::uint8_t> codes = rows.own_bytes(rows.codes());
  rows.expect(codes.size() * 8 == out.size() * rows.weight.packing.bits);
  if (scheme == Scheme::kMxfp8) decode(DType::kF8_E4M3, std::as_bytes(std::span(codes)), out);
  for (std::size_t i = 0; scheme != Scheme::kMxfp8 && i < codes.size(); ++i) {
    out[2 * i] = kE2M1[codes[i] & 15];
    out[2 * i + 1] = kE2M1[codes[i] >> 4];
  }

  std::vector<float> scales = own_scales(rows, scheme == Scheme::kNvfp4 ? DType::kF8_E4M3 : DType::kF8_E8M0);
  rows.expect(out.size() % scales.size() == 0);
  // ModelOpt multiplies by its second scale; compressed-tensors divides. Each expert of a stack may have one.
  if (const StoredTensor* second = rows.find({"weight_scale_2", ".weight_global_scale"})) {
    const std::vector<float> factors = read_all_values(checkpoint, *second);
    rows.expect(!factors.empty());
    const bool multiplies = second->name.ends_with('2');
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const float factor = factors[(rows.first + i / (scales.size() / rows.count)) * factors.size() /
                                   row_count(rows.weight.shape)];
      scales[i] = multiplies ? scales[i] * factor : scales[i] / factor;
    }
  }
  const std::size_t group = out.size() / scales.size();
  for (std::size_t i = 0; i < scales.size(); ++i) {
    for (float& value : out.subspan(i * group, group)) value *= scales[i];
  }
}

void unpack_bitsandbytes4(const PackedRows& rows, std::span<float> out) {
  const Checkpoint& checkpoint = rows.model.checkpoint;
  const JsonNode state = read_quant_state(checkpoint, rows.weight);
  const std::uint64_t block = state["blocksize"].count();
  rows.expect(block > 0);
  const std::uint64_t start = rows.first * rows.width();
  const std::uint64_t first_block = start / block;
  std::vector<float> scales = read_values(checkpoint, rows.require({".absmax"}), first_block,
                                          ceil_div(start + out.size(), block) - first_block);
  if (const StoredTensor* nested = rows.find({".nested_absmax"})) {
    const std::vector<float> units = read_all_values(checkpoint, *nested);
    const std::vector<float> levels = read_values(checkpoint, rows.require({".nested_quant_map"}), 0, 256);
    const std::uint64_t run = state["nested_blocksize"].count();
    const auto offset = static_cast<float>(state["nested_offset"].real());
    rows.expect(run > 0 && (first_block + scales.size() - 1) / run < units.size() &&
                rows.require({".absmax"}).type == DType::kU8);
    for (std::size_t i = 0; i < scales.size(); ++i)
      scales[i] = levels[static_cast<std::size_t>(scales[i])] * units[(first_block + i) / run] + offset;
  }
  const std::vector<float> levels = read_values(checkpoint, rows.require({".quant_map"}), 0, 16);
  std::vector<std::uint8_t> codes(ceil_div(start + out.size(), 2) - start / 2);
  read_bytes(checkpoint, rows.codes(), start / 2, std::as_writable_bytes(std::span(codes)));
  for (std::uint64_t at = start, index = 0; index < scales.size(); ++index) {
    for (const std::uint64_t end = std::min(start + out.size(), (first_block + index + 1) * block); at < end;
         ++at) {
      out[at - start] = levels[codes[at / 2 - start / 2] >> (at % 2 == 0 ? 4 : 0) & 15] * scales[index];
    }
  }
}

}  // namespace weigh
