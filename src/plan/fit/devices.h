// Graphics cards and other machines by name, and this machine's own.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/sizes.h"

namespace weigh {

enum class MemoryKind : std::uint8_t {
  kCard,
  kUnified,  // shared with the system, which keeps a part
  kSystem,   // no GPU
};

struct Card {
  std::uint64_t memory_bytes = 0;
  double bandwidth = 0;
};

struct Device {
  std::string name;
  std::uint64_t memory_bytes = 0;  // as the driver reports it; of the smallest, if the cards are unequal
  double bandwidth = 0;            // in bytes a second; zero when not known
  bool has_fp8 = false;
  MemoryKind kind = MemoryKind::kCard;
  std::uint64_t count = 1;
  std::uint32_t capability = 0;     // NVIDIA's compute capability in tenths; zero for any other
  std::uint64_t lent_bytes = 0;     // of unified memory to the GPU; zero on a Mac, where Metal decides
  std::vector<Card> unequal_cards;  // all of them, in order; empty if they are alike
  std::string environment;          // the assignment that makes a runtime number them in that order

  // Of all `count` together.
  std::uint64_t usable_bytes() const;
  std::vector<Card> cards() const;
  // vLLM takes larger batches on it.
  bool is_large() const { return memory_bytes >= 70 * kGiB && name.find("A100") == std::string::npos; }
  bool is_mac() const { return kind == MemoryKind::kUnified && lent_bytes == 0; }
};

std::vector<Device> all_devices();

// One machine of these cards, of which there is at least one.
Device joined_cards(std::span<const Device> cards);

// Ignores letter case, spaces, dashes and makers; "4090" will do. "2x3090" and "4090,3060" are several cards.
// Throws a usage Error with suggestions for any name that is not exactly a device's.
Device find_device(std::string_view name);
// The device that a driver calls `name`, if weigh knows one of about that memory.
std::optional<Device> recognise_device(std::string_view name, std::uint64_t memory_bytes);

// The visible cards that nvidia-smi or the kernel reports, or else this machine's memory.
Device detect_device();
// Those of AMD and Intel, in a folder like /sys/class/drm.
std::vector<Device> cards_in(const std::filesystem::path& drm_folder);
// No more than a container's limit.
std::uint64_t system_memory_bytes();
// What could be had right now, where the system tells. Otherwise the same.
std::uint64_t free_memory_bytes();

}  // namespace weigh
