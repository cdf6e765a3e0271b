// Passes over a file from some offset to its end, in bounded memory, fetching ahead.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>

#include "base/io/byte_source.h"

namespace weigh {

void stream_file(const ByteSource& source, std::uint64_t start,
                 const std::function<void(std::uint64_t offset, std::span<const std::byte>)>& visit);

// The file appears only when whole.
void copy_into_file(const ByteSource& source, const std::filesystem::path& path, bool overwrite);

}  // namespace weigh
