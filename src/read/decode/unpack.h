// Decodes weights that are stored as codes with scales beside them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/core/sizes.h"
#include "read/formats/checkpoint.h"
#include "read/model/model.h"

namespace weigh {

// What a scheme's decoder needs to know of the rows that it is asked for.
struct PackedRows {
  const Model& model;
  const Weight& weight;
  std::uint64_t first = 0;
  std::uint64_t count = 0;

  std::uint64_t width() const { return row_length(weight.shape); }
  const StoredTensor& codes() const { return model.checkpoint.tensors[weight.tensor]; }
  const StoredTensor* find(std::initializer_list<std::string_view> endings) const;
  // These two throw for a damaged weight.
  const StoredTensor& require(std::initializer_list<std::string_view> endings) const;
  void expect(bool is_sound) const;

  // These rows' share of a tensor that is laid out row by row.
  std::vector<std::uint8_t> own_bytes(const StoredTensor& tensor) const;
  std::vector<float> own_values(const StoredTensor& tensor) const;
};

// Each fills `out` with the rows.
void unpack_scaled(const PackedRows& rows, std::span<float> out);
void unpack_small_floats(const PackedRows& rows, std::span<float> out);
void unpack_bitsandbytes4(const PackedRows& rows, std::span<float> out);
void unpack_mlx(const PackedRows& rows, std::span<float> out);
void unpack_compressed_tensors(const PackedRows& rows, std::span<float> out);
void unpack_gptq_or_awq(const PackedRows& rows, std::span<float> out);

}  // namespace weigh
