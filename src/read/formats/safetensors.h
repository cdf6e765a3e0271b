// Reads and writes a safetensors header.
//
// Layout: a little-endian u64 N, N bytes of JSON, then the data. The JSON maps each tensor's name to its
// dtype, shape and data_offsets [begin, end), counted from byte 8 + N; "__metadata__" maps text to text.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "read/formats/checkpoint.h"

namespace weigh {

// Tensors come in the order of their data.
Checkpoint read_safetensors(WeightFile file);

// How many bytes the header takes, given a file's first eight; zero when they are no such length.
std::uint64_t safetensors_header_end(std::string_view head);

// Fills in the offsets of `tensors`. `format` is "pt" or "mlx".
std::string write_safetensors_header(std::string_view format, std::span<StoredTensor> tensors);

}  // namespace weigh
