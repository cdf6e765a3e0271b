// How a quantized weight is spread over stored tensors. O is its outputs, I its inputs, b its bits.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace weigh {

enum class Scheme : std::uint8_t {
  kPlain,          // one tensor in one of the number types, ggml's included
  kScaled,         // FP8 or int8 [O, I] times a scale for the tensor, each row, or each block
  kGptq,           // qweight [I*b/32, O]
  kAwq,            // qweight [I, O*b/32]
  kAwqGemv,        // qweight [O, I*b/32], or I16 [O/4, I]
  kPackedInt,      // compressed-tensors: weight_packed [O, I*b/32]
  kBitsandbytes4,  // NF4 or FP4, flattened
  kBitsandbytes8,
  kMlxAffine,  // weight U32 [O, I*b/32] with scales and biases
  kMxfp4,      // E2M1 pairs with an E8M0 scale for each 32
  kMxfp8,
  kNvfp4,  // E2M1 pairs with an E4M3 scale for each 16
  kExl2,
  kExl3,
};

std::string_view scheme_name(Scheme scheme);

struct Packing {
  Scheme scheme = Scheme::kPlain;
  std::uint8_t bits = 0;  // of each code; zero when plain or mixed
  std::vector<std::uint32_t>
      companions;  // scales, zero points and the like: indices into Checkpoint::tensors
};

}  // namespace weigh
