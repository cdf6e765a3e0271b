#include "base/core/dtype.h"

#include <algorithm>
#include <array>

#include "base/core/sizes.h"

namespace weigh {
namespace {

constexpr auto kTable = std::to_array<DTypeInfo>({
    {DType::kBool, "BOOL", 1, 1, true, kNoGgmlId},
    {DType::kU8, "U8", 1, 1, true, kNoGgmlId},
    {DType::kI8, "I8", 1, 1, true, 24},
    {DType::kU16, "U16", 1, 2, true, kNoGgmlId},
    {DType::kI16, "I16", 1, 2, true, 25},
    {DType::kU32, "U32", 1, 4, true, kNoGgmlId},
    {DType::kI32, "I32", 1, 4, true, 26},
    {DType::kU64, "U64", 1, 8, true, kNoGgmlId},
    {DType::kI64, "I64", 1, 8, true, 27},
    {DType::kF4, "F4", 2, 1, true, kNoGgmlId},
    {DType::kF6_E2M3, "F6_E2M3", 4, 3, true, kNoGgmlId},
    {DType::kF6_E3M2, "F6_E3M2", 4, 3, true, kNoGgmlId},
    {DType::kF8_E5M2, "F8_E5M2", 1, 1, true, kNoGgmlId},
    {DType::kF8_E4M3, "F8_E4M3", 1, 1, true, 43},
    {DType::kF8_E8M0, "F8_E8M0", 1, 1, true, kNoGgmlId},
    {DType::kF8_E4M3FNUZ, "F8_E4M3FNUZ", 1, 1, true, kNoGgmlId},
    {DType::kF8_E5M2FNUZ, "F8_E5M2FNUZ", 1, 1, true, kNoGgmlId},
    {DType::kF16, "F16", 1, 2, true, 1},
    {DType::kBF16, "BF16", 1, 2, true, 30},
    {DType::kF32, "F32", 1, 4, true, 0},
    {DType::kF64, "F64", 1, 8, true, 28},
    {DType::kC64, "C64", 1, 8, true, kNoGgmlId},
    {DType::kQ4_0, "Q4_0", 32, 18, false, 2},
    {DType::kQ4_1, "Q4_1", 32, 20, false, 3},
    {DType::kQ5_0, "Q5_0", 32, 22, false, 6},
    {DType::kQ5_1, "Q5_1", 32, 24, false, 7},
    {DType::kQ8_0, "Q8_0", 32, 34, false, 8},
    {DType::kQ8_1, "Q8_1", 32, 36, false, 9},
    {DType::kQ2_K, "Q2_K", 256, 84, false, 10},
    {DType::kQ3_K, "Q3_K", 256, 110, false, 11},
    {DType::kQ4_K, "Q4_K", 256, 144, false, 12},
    {DType::kQ5_K, "Q5_K", 256, 176, false, 13},
    {DType::kQ6_K, "Q6_K", 256, 210, false, 14},
    {DType::kQ8_K, "Q8_K", 256, 292, false, 15},
    {DType::kIQ2_XXS, "IQ2_XXS", 256, 66, false, 16},
    {DType::kIQ2_XS, "IQ2_XS", 256, 74, false, 17},
    {DType::kIQ3_XXS, "IQ3_XXS", 256, 98, false, 18},
    {DType::kIQ1_S, "IQ1_S", 256, 50, false, 19},
    {DType::kIQ4_NL, "IQ4_NL", 32, 18, false, 20},
    {DType::kIQ3_S, "IQ3_S", 256, 110, false, 21},
    {DType::kIQ2_S, "IQ2_S", 256, 82, false, 22},
    {DType::kIQ4_XS, "IQ4_XS", 256, 136, false, 23},
    {DType::kIQ1_M, "IQ1_M", 256, 56, false, 29},
    {DType::kTQ1_0, "TQ1_0", 256, 54, false, 34},
    {DType::kTQ2_0, "TQ2_0", 256, 66, false, 35},
    {DType::kMXFP4, "MXFP4", 32, 17, false, 39},
    {DType::kNVFP4, "NVFP4", 64, 36, false, 40},
    {DType::kQ1_0, "Q1_0", 128, 18, false, 41},
    {DType::kQ2_0, "Q2_0", 64, 18, false, 42},
    {DType::kUnknown, "unknown", 1, 0, false, kNoGgmlId},
});

static_assert(kTable.size() == static_cast<std::size_t>(DType::kUnknown) + 1);
static_assert(std::ranges::is_sorted(kTable, {}, &DTypeInfo::type), "the table is indexed by DType");

template <typename Field, typename Value>
std::optional<DType> find_by(Field field, const Value& value) {
  const auto* found = std::ranges::find(kTable, value, field);
  return found == kTable.end() ? std::nullopt : std::optional(found->type);
}

}  // namespace

std::span<const DTypeInfo> all_dtypes() { return kTable; }

const DTypeInfo& dtype_info(DType type) { return kTable[static_cast<std::size_t>(type)]; }

std::optional<DType> dtype_from_name(std::string_view name) { return find_by(&DTypeInfo::name, name); }

std::optional<DType> dtype_from_ggml_id(std::int64_t id) {
  return id < 0 ? std::nullopt : find_by(&DTypeInfo::ggml_id, id);
}

std::uint64_t stored_bytes(DType type, std::uint64_t values) {
  const DTypeInfo& info = dtype_info(type);
  return checked_mul(ceil_div(values, info.block_values), info.block_bytes);
}

double bits_per_value(DType type) {
  const DTypeInfo& info = dtype_info(type);
  return 8.0 * info.block_bytes / info.block_values;
}

bool is_block_quantized(DType type) {
  const DTypeInfo& info = dtype_info(type);
  return info.ggml_id != kNoGgmlId && info.block_values > 1;
}

}  // namespace weigh
