#include "fit/devices.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>

#include "core/error.h"
#include "core/sizes.h"
#include "core/text.h"
#include "io/process.h"

namespace weigh {
namespace {

struct Card {
  std::string_view name;
  std::uint64_t memory_mib;
  double gigabytes_a_second;
  bool has_fp8 = false;
};

// Bandwidth is the makers' figure. Memory is the drivers' where that is known to be below the nominal size.
// clang-format off
constexpr auto kCards = std::to_array<Card>({
    {"GTX 1080 Ti", 11264, 484}, {"RTX 2080 Ti", 11264, 616}, {"RTX 3060", 12288, 360}, {"RTX 3060 Ti", 8192, 448},
    {"RTX 3070", 8192, 448}, {"RTX 3080", 10240, 760}, {"RTX 3080 Ti", 12288, 912}, {"RTX 3090", 24576, 936},
    {"RTX 3090 Ti", 24564, 1008}, {"RTX 4060", 8188, 272, true}, {"RTX 4060 Ti 8GB", 8188, 288, true},
    {"RTX 4060 Ti 16GB", 16380, 288, true}, {"RTX 4070", 12282, 504, true}, {"RTX 4070 Ti Super", 16376, 672, true},
    {"RTX 4070 Ti", 12282, 504, true}, {"RTX 4080", 16376, 717, true}, {"RTX 4090", 24564, 1008, true},
    {"RTX 4070 Super", 12282, 504, true}, {"RTX 4080 Super", 16376, 736, true},
    {"RTX 5060 Ti 16GB", 16311, 448, true}, {"RTX 5070", 12227, 672, true}, {"RTX 5070 Ti", 16303, 896, true},
    {"RTX 5080", 16303, 960, true}, {"RTX 5090", 32607, 1792, true}, {"RTX A4000", 16376, 448},
    {"RTX A5000", 24564, 768}, {"RTX A6000", 49140, 768}, {"RTX 6000 Ada", 49140, 960, true},
    {"RTX PRO 6000", 97887, 1792, true}, {"P40", 23040, 346}, {"T4", 15360, 320}, {"V100 16GB", 16384, 900},
    {"V100 32GB", 32768, 900}, {"A10", 23028, 600}, {"A40", 46068, 696}, {"L4", 23034, 300, true},
    {"L40S", 46068, 864, true}, {"A100 40GB", 40960, 1555}, {"A100 80GB", 81920, 2039}, {"H100", 81559, 3350, true},
    {"H100 PCIe", 81559, 2000, true}, {"H100 NVL", 95830, 3900, true}, {"H200", 143771, 4800, true},
    {"B200", 183359, 8000, true}, {"RX 6800 XT", 16368, 512}, {"RX 7800 XT", 16368, 624}, {"RX 7900 XT", 20464, 800},
    {"RX 7900 XTX", 24560, 960}, {"RX 9070 XT", 16304, 640, true}, {"Radeon PRO W7900", 46064, 864},
    {"Radeon AI PRO R9700", 32624, 640, true}, {"MI210", 65520, 1638}, {"MI300X", 196592, 5300, true},
    {"MI325X", 262128, 6000, true}, {"Arc A770", 16288, 560}, {"Arc B580", 12216, 456}, {"Arc Pro B60", 24480, 456}});

struct Mac {
  std::string_view chip;
  double gigabytes_a_second;
  std::array<std::uint64_t, 3> memory_gib;
};

constexpr auto kMacs = std::to_array<Mac>({
    {"M1", 68, {8, 16}}, {"M1 Pro", 200, {16, 32}}, {"M1 Max", 400, {32, 64}}, {"M1 Ultra", 800, {64, 128}},
    {"M2", 100, {8, 16, 24}}, {"M2 Pro", 200, {16, 32}}, {"M2 Max", 400, {32, 64, 96}}, {"M2 Ultra", 800, {64, 128, 192}},
    {"M3", 100, {8, 16, 24}}, {"M3 Pro", 150, {18, 36}}, {"M3 Max", 300, {36, 96}}, {"M3 Max", 400, {48, 64, 128}},
    {"M3 Ultra", 819, {96, 256, 512}}, {"M4", 120, {16, 24, 32}}, {"M4 Pro", 273, {24, 48, 64}}, {"M4 Max", 410, {36}},
    {"M4 Max", 546, {48, 64, 128}}, {"M5", 153, {16, 24, 32}}});
// clang-format on

std::string squeezed(std::string_view name) {
  std::string key = to_lower(name);
  for (const std::string_view noise :
       {" ",        "-",  "_",     "nvidia", "geforce", "tesla", "rtx",  "gtx", "amd", "radeon",
        "instinct", "rx", "intel", "arc",    "apple",   "sxm4",  "sxm5", "sxm", "gib", "gb"}) {
    key = replace_all(key, noise, "");
  }
  return key;
}

std::vector<Device> matching_devices(std::string_view name) {
  const std::string typed = squeezed(name);
  std::vector<Device> choices;
  for (Device& device : all_devices()) {
    const std::string key = squeezed(device.name);
    const bool is_exact = key == typed || key + std::to_string(ceil_div(device.memory_bytes, kGiB)) == typed;
    if (is_exact) return {std::move(device)};
    if (!typed.empty() && key.starts_with(typed)) choices.push_back(std::move(device));
  }
  return choices;
}

// Unequal cards are all taken to be like the smallest.
std::optional<Device> detect_cards() {
  if (find_program("nvidia-smi").empty()) return std::nullopt;
  const std::string listing =
      Process({"nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits"}).read_to_end();
  std::vector<Device> cards;
  for (const std::string_view line : split(listing, '\n')) {
    const std::vector<std::string_view> fields = split(line, ',');
    const auto mebibytes = fields.size() == 2 ? parse_unsigned(trim(fields[1])) : std::nullopt;
    if (!mebibytes) continue;
    Device card;
    // The driver adds words of its own, as in "H100 80GB HBM3".
    for (std::string_view name = fields[0]; card.name.empty() && !name.empty();
         name = name.substr(0, name.find_last_of(" -") + 1), name.remove_suffix(name.empty() ? 0 : 1)) {
      for (const Device& known : matching_devices(name)) {
        if (ceil_div(known.memory_bytes, 4 * kGiB) == ceil_div(*mebibytes, 4 * kKiB)) card = known;
      }
    }
    card.name = trim(fields[0]);
    card.memory_bytes = checked_mul(*mebibytes, kMiB);
    cards.push_back(std::move(card));
  }
  if (cards.empty()) return std::nullopt;
  Device smallest = std::ranges::min(cards, {}, &Device::memory_bytes);
  smallest.count = cards.size();
  return smallest;
}

}  // namespace

std::uint64_t Device::usable_bytes() const {
  if (kind != MemoryKind::kUnified) return checked_mul(memory_bytes, count);
  // What Metal recommends by default.
  return checked_mul(memory_bytes > 32 * kGiB ? memory_bytes / 4 * 3 : memory_bytes / 3 * 2, count);
}

std::vector<Device> all_devices() {
  std::vector<Device> devices;
  devices.reserve(kCards.size());
  for (const Card& card : kCards)
    devices.push_back(
        {std::string(card.name), card.memory_mib * kMiB, card.gigabytes_a_second * 1e9, card.has_fp8});
  for (const Mac& mac : kMacs) {
    for (const std::uint64_t size : mac.memory_gib) {
      if (size > 0)
        devices.push_back({fmt::format("{} {}GB", mac.chip, size), size * kGiB, mac.gigabytes_a_second * 1e9,
                           false, MemoryKind::kUnified});
    }
  }
  return devices;
}

Device find_device(std::string_view name) {
  std::vector<Device> choices = matching_devices(name);
  if (choices.size() == 1) return std::move(choices.front());
  if (choices.empty())
    fail_usage("weigh does not know the card '{}'. See `weigh gpus`, or give its memory with --vram.", name);
  std::vector<std::string> names(choices.size());
  std::ranges::transform(choices, names.begin(), &Device::name);
  fail_usage("'{}' can mean several devices. Choose from {}.", name, join(names, ", "));
}

std::uint64_t system_memory_bytes() {
  const auto installed = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  std::string limit;
  std::ifstream("/sys/fs/cgroup/memory.max") >> limit;
  return std::min(installed, parse_unsigned(limit).value_or(installed));
}

std::uint64_t free_memory_bytes() {
  std::ifstream lines("/proc/meminfo");
  std::uint64_t kibibytes = 0;
  for (std::string word; lines >> word;) {
    if (word == "MemAvailable:" && lines >> kibibytes)
      return std::min(kibibytes * kKiB, system_memory_bytes());
  }
  return system_memory_bytes();
}

Device detect_device() {
#ifdef __APPLE__
  constexpr MemoryKind kKind = MemoryKind::kUnified;
#else
  constexpr MemoryKind kKind = MemoryKind::kSystem;
#endif
  return detect_cards().value_or(Device{"this machine's memory", system_memory_bytes(), 0, false, kKind});
}

}  // namespace weigh
