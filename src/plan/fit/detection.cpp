// What this machine has.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <map>

#include "base/core/sizes.h"
#include "base/core/text.h"
#include "base/io/environment.h"
#include "base/io/http_client.h"
#include "base/io/process.h"
#include "plan/fit/devices.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

// A vendor's and a device's PCI id. Cards of one chip share it, and their memory tells them apart.
// clang-format off
constexpr auto kPciNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"0x1002 0x73bf", "RX 6800 XT"}, {"0x1002 0x747e", "RX 7800 XT"}, {"0x1002 0x744c", "RX 7900 XT"},
    {"0x1002 0x744c", "RX 7900 XTX"}, {"0x1002 0x7448", "Radeon PRO W7900"}, {"0x1002 0x7550", "RX 9070 XT"},
    {"0x1002 0x7551", "Radeon AI PRO R9700"}, {"0x1002 0x7590", "RX 9060 XT"}, {"0x1002 0x740f", "MI210"},
    {"0x1002 0x74a1", "MI300X"}, {"0x1002 0x1586", "Strix Halo 128GB"}, {"0x8086 0x56a0", "Arc A770"},
    {"0x8086 0xe20b", "Arc B580"}, {"0x8086 0xe20c", "Arc B570"}, {"0x8086 0xe211", "Arc Pro B60"},
    {"0x8086 0xe212", "Arc Pro B50"}});
// clang-format on

std::string word_in(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

// Intel's drivers write hexadecimal.
std::uint64_t number_in(const fs::path& file) { return std::strtoull(word_in(file).c_str(), nullptr, 0); }

// As CUDA reads its list: by number or by the start of a UUID, up to the first entry that is neither.
std::vector<Device> visible(std::vector<Device> cards, const char* variable,
                            const std::vector<std::string>& uuids = {}) {
  const char* list = std::getenv(variable);
  if (list == nullptr) return cards;
  std::vector<Device> shown;
  for (const std::string_view item : split(list, ',')) {
    const std::string_view entry = trim(item);
    // A UUID that cannot be looked up, such as a MIG instance's, is some card's.
    const auto named =
        std::ranges::find_if(uuids, [&](const std::string& id) { return id.starts_with(entry); });
    const std::uint64_t index = entry.starts_with("GPU-") || entry.starts_with("MIG-")
                                    ? (named == uuids.end() ? shown.size() : named - uuids.begin())
                                    : parse_unsigned(entry).value_or(cards.size());
    if (index >= cards.size()) break;
    shown.push_back(cards[index]);
  }
  return shown;
}

std::vector<Device> nvidia_cards() {
  if (find_program("nvidia-smi").empty()) return {};
  const std::string listing =
      Process({"nvidia-smi", "--query-gpu=name,memory.total,uuid", "--format=csv,noheader,nounits"})
          .read_to_end();
  std::vector<Device> cards;
  std::vector<std::string> uuids;
  for (const std::string_view line : split(listing, '\n')) {
    const std::vector<std::string_view> fields = split(line, ',');
    if (fields.size() < 2) continue;
    // One that shares the system's memory reports none.
    const std::optional<std::uint64_t> mebibytes = parse_unsigned(trim(fields[1]));
    const std::uint64_t bytes = mebibytes ? checked_mul(*mebibytes, kMiB) : system_memory_bytes();
    Device card = recognise_device(fields[0], bytes).value_or(Device());
    if (!mebibytes && card.kind != MemoryKind::kUnified) continue;
    card.name = trim(fields[0]);
    card.memory_bytes = bytes;
    if (card.kind == MemoryKind::kUnified) card.lent_bytes = bytes / 8 * 7;
    cards.push_back(std::move(card));
    uuids.emplace_back(fields.size() > 2 ? trim(fields[2]) : "");
  }
  // CUDA puts the fastest first, unless it is told to number them as nvidia-smi does.
  if (!cards.empty() && !joined_cards(cards).unequal_cards.empty() &&
      environment("CUDA_DEVICE_ORDER") != "PCI_BUS_ID") {
    for (Device& card : cards) card.environment = "CUDA_DEVICE_ORDER=PCI_BUS_ID";
  }
  return visible(std::move(cards), "CUDA_VISIBLE_DEVICES", uuids);
}

std::optional<Device> card_at(const fs::path& folder) {
  // Integrated graphics have less than this set aside for them.
  constexpr std::uint64_t kLeastCardBytes = 3 * kGiB;
  const std::string id = word_in(folder / "device/vendor") + " " + word_in(folder / "device/device");
  const std::uint64_t bytes = std::max({number_in(folder / "device/mem_info_vram_total"),
                                        number_in(folder / "device/tile0/physical_vram_size_bytes"),
                                        number_in(folder / "lmem_total_bytes")});
  for (const auto& [known_id, name] : kPciNames) {
    std::optional<Device> card = known_id != id                           ? std::nullopt
                                 : bytes == 0 && id.starts_with("0x8086") ? find_device(name)
                                                                          : recognise_device(name, bytes);
    if (!card) continue;
    if (card->kind == MemoryKind::kUnified) {
      card->name = "Strix Halo";
      card->memory_bytes = bytes + system_memory_bytes();
      card->lent_bytes = std::max<std::uint64_t>({bytes, number_in(folder / "device/mem_info_gtt_total"), 1});
    } else if (bytes > 0) {
      card->memory_bytes = bytes;
    }
    return card;
  }
  if (bytes < kLeastCardBytes) return std::nullopt;
  return Device{id.starts_with("0x1002") ? "AMD card" : "Intel card", bytes};
}

Device machine_without_cards() {
  Device machine{"this machine's memory", system_memory_bytes(), 0, false, MemoryKind::kSystem};
#if defined(__APPLE__) && defined(__aarch64__)
  const std::string chip = Process({"/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"}).read_to_end();
  machine.kind = MemoryKind::kUnified;
  return recognise_device(trim(chip), machine.memory_bytes).value_or(machine);
#else
  return machine;
#endif
}

}  // namespace

std::vector<Device> cards_in(const fs::path& drm_folder) {
  std::map<std::uint64_t, Device> by_number;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(drm_folder, ignored)) {
    const std::string name = entry.path().filename();
    const std::optional<std::uint64_t> number =
        name.starts_with("card") ? parse_unsigned(name.substr(4)) : std::nullopt;
    if (!number) continue;
    if (std::optional<Device> card = card_at(entry.path())) by_number[*number] = *std::move(card);
  }
  std::vector<Device> cards;
  cards.reserve(by_number.size());
  for (const auto& [number, card] : by_number) cards.push_back(card);
  if (std::ranges::count(cards, MemoryKind::kCard, &Device::kind) > 0)
    std::erase_if(cards, [](const Device& card) { return card.kind != MemoryKind::kCard; });
  return cards;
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
  std::vector<Device> cards = nvidia_cards();
  if (cards.empty())
    cards = visible(
        visible(cards_in("/sys/class/drm"), "ROCR_VISIBLE_DEVICES"),
        std::getenv("HIP_VISIBLE_DEVICES") != nullptr ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES");
  return cards.empty() ? machine_without_cards() : joined_cards(cards);
}

}  // namespace weigh
