// The things that weigh can be asked to write.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/dtype.h"

namespace weigh {

struct Target {
  std::string_view name;
  DType base;
  std::uint32_t file_type;  // GGUF's general.file_type
};

// From the most precise to the least.
std::span<const Target> all_targets();

// In any letter case. Throws a usage Error that lists the targets.
const Target& find_target(std::string_view name);

}  // namespace weigh
