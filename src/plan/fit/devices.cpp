#include "plan/fit/devices.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/core/sizes.h"
#include "base/core/text.h"

namespace weigh {
namespace {

struct KnownCard {
  std::string_view name;
  std::uint64_t memory_mib;
  double gigabytes_a_second;
  std::uint32_t capability = 0;
  bool has_fp8 = capability >= 89;
};

// Bandwidth is the makers' figure. Memory is the drivers' where that is known to be below the nominal size.
// clang-format off
constexpr auto kCards = std::to_array<KnownCard>({
    {"GTX 1070", 8192, 256, 61}, {"GTX 1080", 8192, 320, 61}, {"GTX 1080 Ti", 11264, 484, 61},
    {"GTX 1660", 6144, 192, 75}, {"GTX 1660 Super", 6144, 336, 75}, {"GTX 1660 Ti", 6144, 288, 75},
    {"RTX 2060", 6144, 336, 75}, {"RTX 2060 Super", 8192, 448, 75}, {"RTX 2070", 8192, 448, 75},
    {"RTX 2070 Super", 8192, 448, 75}, {"RTX 2080", 8192, 448, 75}, {"RTX 2080 Super", 8192, 496, 75},
    {"RTX 2080 Ti", 11264, 616, 75}, {"RTX 3050", 8192, 224, 86}, {"RTX 3050 6GB", 6144, 168, 86},
    {"RTX 3060", 12288, 360, 86}, {"RTX 3060 8GB", 8192, 240, 86}, {"RTX 3060 Ti", 8192, 448, 86},
    {"RTX 3070", 8192, 448, 86}, {"RTX 3070 Ti", 8192, 608, 86}, {"RTX 3080", 10240, 760, 86},
    {"RTX 3080 12GB", 12288, 912, 86}, {"RTX 3080 Ti", 12288, 912, 86}, {"RTX 3090", 24576, 936, 86},
    {"RTX 3090 Ti", 24564, 1008, 86}, {"RTX 4060", 8188, 272, 89}, {"RTX 4060 Ti 8GB", 8188, 288, 89},
    {"RTX 4060 Ti 16GB", 16380, 288, 89}, {"RTX 4070", 12282, 504, 89}, {"RTX 4070 Super", 12282, 504, 89},
    {"RTX 4070 Ti", 12282, 504, 89}, {"RTX 4070 Ti Super", 16376, 672, 89}, {"RTX 4080", 16376, 717, 89},
    {"RTX 4080 Super", 16376, 736, 89}, {"RTX 4090", 24564, 1008, 89}, {"RTX 5050", 8151, 320, 120},
    {"RTX 5060", 8151, 448, 120}, {"RTX 5060 Ti 8GB", 8151, 448, 120}, {"RTX 5060 Ti 16GB", 16311, 448, 120},
    {"RTX 5070", 12227, 672, 120}, {"RTX 5070 Ti", 16303, 896, 120}, {"RTX 5080", 16303, 960, 120},
    {"RTX 5090", 32607, 1792, 120}, {"RTX 3050 Laptop", 4096, 192, 86}, {"RTX 3060 Laptop", 6144, 336, 86},
    {"RTX 4050 Laptop", 6141, 192, 89}, {"RTX 4060 Laptop", 8188, 256, 89}, {"RTX 4070 Laptop", 8188, 256, 89},
    {"RTX 4080 Laptop", 12282, 432, 89}, {"RTX 4090 Laptop", 16376, 576, 89}, {"RTX 5050 Laptop", 8151, 384, 120},
    {"RTX 5060 Laptop", 8151, 384, 120}, {"RTX 5070 Laptop", 8151, 384, 120}, {"RTX 5070 Ti Laptop", 12227, 672, 120},
    {"RTX 5080 Laptop", 16303, 896, 120}, {"RTX 5090 Laptop", 24463, 896, 120}, {"RTX A4000", 16376, 448, 86},
    {"RTX A5000", 24564, 768, 86}, {"RTX A6000", 49140, 768, 86}, {"RTX 6000 Ada", 49140, 960, 89},
    {"RTX PRO 6000", 97887, 1792, 120}, {"P40", 23040, 346, 61}, {"T4", 15360, 320, 75}, {"V100 16GB", 16384, 900, 70},
    {"V100 32GB", 32768, 900, 70}, {"A10", 23028, 600, 86}, {"A10G", 23028, 600, 86}, {"A40", 46068, 696, 86},
    {"L4", 23034, 300, 89}, {"L40", 46068, 864, 89}, {"L40S", 46068, 864, 89}, {"A100 40GB", 40960, 1555, 80},
    {"A100 80GB", 81920, 2039, 80}, {"H20", 97871, 4000, 90}, {"H100", 81559, 3350, 90}, {"H100 PCIe", 81559, 2000, 90},
    {"H100 NVL", 95830, 3900, 90}, {"H200", 143771, 4800, 90}, {"H200 NVL", 143771, 4800, 90}, {"GH200", 97871, 4000, 90},
    {"GH200 144GB", 146831, 4900, 90}, {"B200", 183359, 8000, 100}, {"B300", 275040, 8000, 103},
    {"RX 6800 XT", 16368, 512}, {"RX 7800 XT", 16368, 624}, {"RX 7900 XT", 20464, 800}, {"RX 7900 XTX", 24560, 960},
    {"RX 9060 XT 8GB", 8144, 320, 0, true}, {"RX 9060 XT 16GB", 16304, 320, 0, true}, {"RX 9070 XT", 16304, 640, 0, true},
    {"Radeon PRO W7900", 46064, 864}, {"Radeon AI PRO R9700", 32624, 640, 0, true}, {"MI210", 65520, 1638},
    {"MI300X", 196592, 5300, 0, true}, {"MI325X", 262128, 6000, 0, true}, {"MI355X", 294896, 8000, 0, true},
    {"Arc A770", 16288, 560}, {"Arc B570", 10172, 380}, {"Arc B580", 12216, 456}, {"Arc Pro B50", 16304, 224},
    {"Arc Pro B60", 24480, 456}, {"Arc Pro B70", 32656, 608}});

// One whose GPU shares the system's memory.
struct Chip {
  std::string_view name;
  double gigabytes_a_second;
  std::array<std::uint64_t, 3> memory_gib;
  std::uint64_t lent_eighths = 0;  // an allowance; zero for Apple's
  std::uint32_t capability = 0;
};

constexpr auto kChips = std::to_array<Chip>({
    {"M1", 68, {8, 16}}, {"M1 Pro", 200, {16, 32}}, {"M1 Max", 400, {32, 64}}, {"M1 Ultra", 800, {64, 128}},
    {"M2", 100, {8, 16, 24}}, {"M2 Pro", 200, {16, 32}}, {"M2 Max", 400, {32, 64, 96}}, {"M2 Ultra", 800, {64, 128, 192}},
    {"M3", 100, {8, 16, 24}}, {"M3 Pro", 150, {18, 36}}, {"M3 Max", 300, {36, 96}}, {"M3 Max", 400, {48, 64, 128}},
    {"M3 Ultra", 819, {96, 256, 512}}, {"M4", 120, {16, 24, 32}}, {"M4 Pro", 273, {24, 48, 64}}, {"M4 Max", 410, {36}},
    {"M4 Max", 546, {48, 64, 128}}, {"M5", 153, {16, 24, 32}}, {"M5 Pro", 307, {24, 48, 64}}, {"M5 Max", 460, {36}},
    {"M5 Max", 614, {48, 64, 128}}, {"M5 Ultra", 1200, {96, 256, 512}}, {"GB10", 273, {64, 128}, 7, 121},
    {"Strix Halo", 256, {64, 96, 128}, 6}});

// From this many GiB on, Metal recommends this many 10,000ths, as users' logs of recent macOS show.
constexpr auto kMetalShares = std::to_array<std::pair<std::uint64_t, std::uint64_t>>(
    {{512, 9063}, {128, 8400}, {64, 8100}, {32, 7800}, {16, 7400}, {0, 6666}});
// clang-format on

}  // namespace

std::uint64_t Device::usable_bytes() const {
  if (is_mac()) {
    const auto* share =
        std::ranges::find_if(kMetalShares, [&](const auto& row) { return memory_bytes >= row.first * kGiB; });
    return memory_bytes / 10'000 * share->second;
  }
  if (kind == MemoryKind::kUnified) return lent_bytes;
  std::uint64_t sum = 0;
  for (const Card& card : unequal_cards) sum += card.memory_bytes;
  return unequal_cards.empty() ? checked_mul(memory_bytes, count) : sum;
}

std::vector<Card> Device::cards() const {
  return unequal_cards.empty() ? std::vector(count, Card{memory_bytes, bandwidth}) : unequal_cards;
}

std::vector<Device> all_devices() {
  std::vector<Device> devices;
  devices.reserve(kCards.size());
  for (const KnownCard& card : kCards)
    devices.push_back({std::string(card.name), card.memory_mib * kMiB, card.gigabytes_a_second * 1e9,
                       card.has_fp8, MemoryKind::kCard, 1, card.capability});
  for (const Chip& chip : kChips) {
    for (const std::uint64_t size : chip.memory_gib) {
      if (size > 0)
        devices.push_back({fmt::format("{} {}GB", chip.name, size), size * kGiB,
                           chip.gigabytes_a_second * 1e9, chip.capability > 0, MemoryKind::kUnified, 1,
                           chip.capability, size * kGiB / 8 * chip.lent_eighths});
    }
  }
  return devices;
}

Device joined_cards(std::span<const Device> cards) {
  Device all = std::ranges::min(cards, {}, &Device::memory_bytes);
  all.count = cards.size();
  if (std::ranges::all_of(cards, [&](const Device& card) {
        return card.name == all.name && card.memory_bytes == all.memory_bytes;
      }))
    return all;
  std::vector<std::string> names;
  for (const Device& card : cards) {
    names.push_back(card.name);
    all.unequal_cards.push_back({card.memory_bytes, card.bandwidth});
    all.bandwidth = std::min(all.bandwidth, card.bandwidth);
    all.capability = std::min(all.capability, card.capability);
    all.has_fp8 &= card.has_fp8;
  }
  all.name = join(names, " + ");
  return all;
}

}  // namespace weigh
