// Passes over a file from some offset to its end, in bounded memory, fetching ahead.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "io/byte_source.h"

namespace weigh {

void stream_file(const ByteSource& source, std::uint64_t start,
                 const std::function<void(std::uint64_t offset, std::span<const std::byte>)>& visit);

}  // namespace weigh
