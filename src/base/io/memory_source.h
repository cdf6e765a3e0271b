// Bytes in memory, read as a file.
#pragma once

#include <string>

#include "base/io/byte_source.h"

namespace weigh {

SourcePtr memory_source(std::string name, std::string bytes);

}  // namespace weigh
