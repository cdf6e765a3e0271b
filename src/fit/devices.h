// Graphics cards by name.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weigh {

struct Device {
  std::string name;
  std::uint64_t memory_bytes = 0;  // as the driver reports it
};

// Ignores letter case, spaces and dashes; "4090" will do. Throws a usage Error that lists the cards.
Device find_device(std::string_view name);

}  // namespace weigh
