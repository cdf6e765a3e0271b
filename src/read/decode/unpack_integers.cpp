// The schemes whose codes are integers of a few bits, in a little-endian stream: MLX, compressed-tensors,
// GPTQ and AWQ.

#include "read/decode/stored.h"
#include "read/decode/unpack.h"
#include "read/model/companions.h"

namespace weigh {
namespace {

// Code number `index` of a stream whose bytes start at `stream`.
float code_at(const std::uint8_t* stream, std::uint64_t index, std::uint64_t bits) {
  const std::uint64_t bit = index * bits;
  const unsigned high = bit % 8 + bits > 8 ? stream[bit / 8 + 1] << 8 : 0;
  return static_cast<float>((stream[bit / 8] | high) >> bit % 8 & ((1U << bits) - 1));
}

// Columns [first, first + count) of a matrix of 32-bit words, each column's words together.
std::vector<std::uint32_t> read_word_columns(const PackedRows& rows, const StoredTensor& tensor,
                                             std::uint64_t first, std::uint64_t count) {
  const std::uint64_t height = row_count(tensor.shape);
  rows.expect(tensor.type == DType::kI32 && first + count <= row_length(tensor.shape));
  std::vector<std::uint32_t> words(height * count);
  std::vector<std::uint32_t> line(count);
  for (std::uint64_t row = 0; row < height; ++row) {
    read_bytes(rows.model.checkpoint, tensor, (row * row_length(tensor.shape) + first) * 4,
               std::as_writable_bytes(std::span(line)));
    for (std::uint64_t i = 0; i < count; ++i) words[i * height + row] = line[i];
  }
  return words;
}

const std::uint8_t* bytes_at(const std::vector<std::uint32_t>& words, std::uint64_t index) {
  return reinterpret_cast<const std::uint8_t*>(words.data() + index);
}

// The group of each column.
std::vector<std::uint32_t> groups_of(const PackedRows& rows, std::uint64_t groups,
                                     std::uint64_t stated_size = 0) {
  rows.expect(groups > 0);
  const std::uint64_t size = stated_size > 0 && ceil_div(rows.width(), stated_size) == groups
                                 ? stated_size
                                 : ceil_div(rows.width(), groups);
  const StoredTensor* order = rows.find({"g_idx"});
  const bool is_ordered = order != nullptr && order->bytes > 0;
  const std::vector<float> listed =
      is_ordered ? read_values(rows.model.checkpoint, *order, 0, rows.width()) : std::vector<float>();
  std::vector<std::uint32_t> indices(rows.width());
  for (std::uint64_t column = 0; column < indices.size(); ++column) {
    rows.expect(!is_ordered || (listed[column] >= 0 && listed[column] < static_cast<float>(groups)));
    indices[column] =
        is_ordered ? static_cast<std::uint32_t>(listed[column]) : static_cast<std::uint32_t>(column / size);
  }
  return indices;
}

// AWQ's words hold values 0, 2, 4, 6, 1, 3, 5, 7.
std::uint64_t awq_place(std::uint64_t index) { return index / 8 * 8 + index % 2 * 4 + index % 8 / 2; }

}  // namespace

void unpack_mlx(const PackedRows& rows, std::span<float> out) {
  const std::vector<std::uint8_t> codes = rows.own_bytes(rows.codes());
  const std::vector<float> scales = rows.own_values(rows.require({".scales"}));
  const std::vector<float> biases = rows.own_values(rows.require({".biases"}));
  rows.expect(scales.size() == biases.size());
  const std::size_t group = out.size() / scales.size();
  for (std::size_t k = 0; k < scales.size(); ++k) {
    for (std::size_t i = k * group; i < (k + 1) * group; ++i)
      out[i] = code_at(codes.data(), i, rows.weight.packing.bits) * scales[k] + biases[k];
  }
}

void unpack_compressed_tensors(const PackedRows& rows, std::span<float> out) {
  const std::uint64_t bits = rows.weight.packing.bits;
  const StoredTensor& stored_scales = rows.require({".weight_scale"});
  const std::vector<std::uint8_t> codes = rows.own_bytes(rows.codes());
  const std::vector<float> scales =
      element_count(stored_scales.shape) == 1
          ? std::vector<float>(rows.count, read_all_values(rows.model.checkpoint, stored_scales).front())
          : rows.own_values(stored_scales);
  const std::uint64_t groups = scales.size() / rows.count;
  const std::vector<std::uint32_t> group_of = groups_of(rows, groups);
  // Zero points are packed down the rows.
  const StoredTensor* stored_zeros = rows.find({".weight_zero_point"});
  const auto zeros = stored_zeros != nullptr ? read_word_columns(rows, *stored_zeros, 0, groups)
                                             : std::vector<std::uint32_t>();
  rows.expect(stored_zeros == nullptr || zeros.size() / groups * 32 >= row_count(rows.weight.shape) * bits);
  std::vector<float> zero(groups, static_cast<float>(1U << (bits - 1)));
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    for (std::uint64_t k = 0; k < groups && !zeros.empty(); ++k)
      zero[k] = code_at(bytes_at(zeros, k * (zeros.size() / groups)), rows.first + row, bits);
    const std::uint8_t* stream = &codes[row * (codes.size() / rows.count)];
    for (std::uint64_t i = 0; i < group_of.size(); ++i) {
      out[row * group_of.size() + i] =
          (code_at(stream, i, bits) - zero[group_of[i]]) * scales[row * groups + group_of[i]];
    }
  }
}

// Both store the matrix transposed, so each row of ours is a column of theirs.
void unpack_gptq_or_awq(const PackedRows& rows, std::span<float> out) {
  const Checkpoint& checkpoint = rows.model.checkpoint;
  const JsonNode settings = quantization_config(rows.model);
  const bool is_awq = rows.weight.packing.scheme == Scheme::kAwq;
  const std::uint64_t bits = rows.weight.packing.bits;
  const std::uint64_t outputs = row_count(rows.weight.shape);
  const StoredTensor& stored_zeros = rows.require({".qzeros"});
  const std::uint64_t groups = row_count(stored_zeros.shape);
  const std::vector<std::uint32_t> group_of = groups_of(rows, groups, figure_or_zero(settings["group_size"]));
  rows.expect(stored_zeros.bytes / groups * 8 >= outputs * bits && (!is_awq || bits == 4));
  // The first GPTQ format stores each zero point less one.
  const bool is_shifted =
      !is_awq && settings.first_of({"checkpoint_format", "format"}).text_or("") != "gptq_v2";

  std::vector<float> scales(groups * rows.count);
  std::vector<float> zeros(scales.size());
  std::vector<std::uint8_t> line(stored_zeros.bytes / groups);
  for (std::uint64_t k = 0; k < groups; ++k) {
    const std::vector<float> own =
        read_values(checkpoint, rows.require({".scales"}), k * outputs + rows.first, rows.count);
    read_bytes(checkpoint, stored_zeros, k * line.size(), std::as_writable_bytes(std::span(line)));
    for (std::uint64_t row = 0; row < rows.count; ++row) {
      const float zero = code_at(line.data(), is_awq ? awq_place(rows.first + row) : rows.first + row, bits);
      zeros[row * groups + k] = !is_shifted                                  ? zero
                                : zero + 1 == static_cast<float>(1U << bits) ? 0
                                                                             : zero + 1;
      scales[row * groups + k] = own[row];
    }
  }

  const std::uint64_t per_word = is_awq ? 8 : 1;
  const std::uint64_t left = rows.first / per_word;
  const auto words =
      read_word_columns(rows, rows.codes(), left, ceil_div(rows.first + rows.count, per_word) - left);
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    const std::uint8_t* stream =
        bytes_at(words, ((rows.first + row) / per_word - left) * row_count(rows.codes().shape));
    const std::uint64_t place = is_awq ? awq_place(rows.first + row) % 8 : 0;
    for (std::uint64_t i = 0; i < group_of.size(); ++i) {
      const std::uint64_t k = row * groups + group_of[i];
      out[row * group_of.size() + i] = (code_at(stream, i * per_word + place, bits) - zeros[k]) * scales[k];
    }
  }
}

}  // namespace weigh
