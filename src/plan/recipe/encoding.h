// How one matrix of an output is stored: as a number type, or as codes with scales beside them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/core/dtype.h"
#include "base/core/sizes.h"
#include "read/formats/checkpoint.h"

namespace weigh {

enum class Method : std::uint8_t {
  kPlain,
  kMlx,
  kFp8,
  kFp8Block,
  kInt,
  kGptq,
  kAwq,
  kNf4,
  kNestedNf4,
  kNvfp4,
  kW8a8
};

// What both a GGUF and a folder can hold a matrix in, unquantized.
inline constexpr std::array kFloatTypes{DType::kBF16, DType::kF16, DType::kF32};

struct Encoding {
  DType type = DType::kF32;  // of the values if plain, ggml's block types included; otherwise of the scales
  Method method = Method::kPlain;
  std::uint8_t bits = 0;
  std::uint32_t group = 0;  // values of a row that share a scale; zero for all of them

  bool operator==(const Encoding&) const = default;
};

inline bool is_lossy(const Encoding& encoding) {
  return encoding.method != Method::kPlain || is_block_quantized(encoding.type);
}

// "Q4_K", "MLX 4-bit"
std::string encoding_name(const Encoding& encoding);

// The tensors that hold a weight, in a fixed order for each method, without files or offsets. Only plain
// and MLX weights may have more than two axes.
std::vector<StoredTensor> stored_parts(const std::string& name, const Shape& shape, const Encoding& encoding);

// The JSON that bitsandbytes keeps in the last of those.
std::string quant_state_text(const Shape& shape, const Encoding& encoding);

}  // namespace weigh
