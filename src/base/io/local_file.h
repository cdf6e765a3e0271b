// A file on this machine.
#pragma once

#include <filesystem>

#include "base/io/byte_source.h"

namespace weigh {

// Null when nothing is at `path`. Throws for anything but a readable, ordinary file or a link to one.
// Any number may be open at once: only the first few hold a descriptor.
SourcePtr open_local_file(const std::filesystem::path& path);

}  // namespace weigh
