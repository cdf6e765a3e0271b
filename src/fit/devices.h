// Graphics cards and Macs by name, and this machine's own.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weigh {

enum class MemoryKind : std::uint8_t {
  kCard,
  kUnified,  // shared with the system, which keeps a part
  kSystem,   // no GPU
};

struct Device {
  std::string name;
  std::uint64_t memory_bytes = 0;  // as the driver reports it
  double bandwidth = 0;            // in bytes a second; zero when not known
  bool has_fp8 = false;
  MemoryKind kind = MemoryKind::kCard;
  std::uint64_t count = 1;

  // Of all `count` together.
  std::uint64_t usable_bytes() const;
};

std::vector<Device> all_devices();

// Ignores letter case, spaces, dashes and makers; "4090" will do. Throws a usage Error, which lists the
// choices for an ambiguous name.
Device find_device(std::string_view name);

// The cards that nvidia-smi reports, or else this machine's memory.
Device detect_device();
// No more than a container's limit.
std::uint64_t system_memory_bytes();
// What could be had right now, where the system tells. Otherwise the same.
std::uint64_t free_memory_bytes();

}  // namespace weigh
