// The one table of number types.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace weigh {

// clang-format off
enum class DType : std::uint8_t {
  kBool, kU8, kI8, kU16, kI16, kU32, kI32, kU64, kI64, kF4, kF6_E2M3, kF6_E3M2, kF8_E5M2, kF8_E4M3,
  kF8_E8M0, kF8_E4M3FNUZ, kF8_E5M2FNUZ, kF16, kBF16, kF32, kF64, kC64, kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ8_0,
  kQ8_1, kQ2_K, kQ3_K, kQ4_K, kQ5_K, kQ6_K, kQ8_K, kIQ2_XXS, kIQ2_XS, kIQ3_XXS, kIQ1_S, kIQ4_NL, kIQ3_S,
  kIQ2_S, kIQ4_XS, kIQ1_M, kTQ1_0, kTQ2_0, kMXFP4, kNVFP4, kQ1_0, kQ2_0, kUnknown,
};
// clang-format on

inline constexpr int kNoGgmlId = -1;

struct DTypeInfo {
  DType type;
  std::string_view name;  // as safetensors or ggml spells it
  std::uint32_t block_values;
  std::uint32_t block_bytes;
  bool in_safetensors;
  int ggml_id;
};

std::span<const DTypeInfo> all_dtypes();
const DTypeInfo& dtype_info(DType type);
inline std::string_view dtype_name(DType type) { return dtype_info(type).name; }

// "float32", "float16", or else "bfloat16".
inline std::string_view torch_name(DType type) {
  return type == DType::kF32 ? "float32" : type == DType::kF16 ? "float16" : "bfloat16";
}

// `name` must be in upper case.
std::optional<DType> dtype_from_name(std::string_view name);
std::optional<DType> dtype_from_ggml_id(std::int64_t id);

// Bytes that `values` take, rounded up to whole blocks. Throws on overflow.
std::uint64_t stored_bytes(DType type, std::uint64_t values);
double bits_per_value(DType type);

// True for ggml's block types, whose values share scales.
bool is_block_quantized(DType type);

}  // namespace weigh
