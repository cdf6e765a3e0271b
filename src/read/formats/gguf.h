// Reads and writes GGUF headers.
//
// Layout: "GGUF", u32 version, i64 tensor count, i64 key count, the key-values, the tensor records,
// padding to general.alignment, then the data. A string is a u64 length and its bytes. A key-value is a
// key, an i32 type and a value; an array is an i32 item type, a u64 count and the items. A tensor record
// is a name, a u32 rank, i64 dimensions (row length first), an i32 type and a u64 offset into the data.
// Version 1 has 32-bit counts, lengths and dimensions. A big-endian file swaps every number.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "read/formats/checkpoint.h"

namespace weigh {

inline constexpr std::uint64_t kGgufDefaultAlignment = 32;
inline constexpr std::size_t kGgufMaxNameBytes = 63;
inline constexpr std::size_t kGgufMaxRank = 4;

Checkpoint read_gguf(WeightFile file);

struct GgufHeader {
  std::string bytes;  // padding included
  std::uint64_t file_bytes = 0;
};

// Lays `tensors` out in the order given, filling in their offsets and bytes. Throws for a tensor that ggml
// would refuse.
GgufHeader write_gguf_header(const Metadata& metadata, std::span<StoredTensor> tensors);

}  // namespace weigh
