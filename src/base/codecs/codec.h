// Encodes and decodes blocks of numbers with the best SIMD that this CPU has. Spans in, spans out:
// no files, no threads, safe to call concurrently. The bytes need no alignment.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "base/core/dtype.h"

namespace weigh {

bool can_encode(DType type);
bool can_decode(DType type);
// IQ1 to IQ3.
bool has_codebook(DType type);
// Their encoders refuse a block unless its values are -d, 0 and d.
bool is_ternary(DType type);

// `values` holds whole blocks, and `out` exactly stored_bytes(type, values.size()). Each block's bytes
// depend on that block alone, and are the same on every CPU.
// `importance` is empty, or says for each value how much its squared error counts: finite, not negative,
// and on any scale.
// Returns false, leaving `out` unspecified, if a value is NaN, infinite or too large for the type.
[[nodiscard]] bool encode(DType type, std::span<const float> values, std::span<std::byte> out,
                          std::span<const float> importance = {});

// `bytes` holds exactly stored_bytes(type, out.size()). NaNs and infinities pass through.
void decode(DType type, std::span<const std::byte> bytes, std::span<float> out);

// The instruction set in use, such as "AVX2".
std::string_view simd_target_name();

}  // namespace weigh
