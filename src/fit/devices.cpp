#include "fit/devices.h"

#include <array>

#include "core/error.h"
#include "core/sizes.h"
#include "core/text.h"

namespace weigh {
namespace {

struct Card {
  std::string_view name;
  std::uint64_t memory_mib;
};

constexpr auto kCards = std::to_array<Card>({{"RTX 3060", 12288},
                                             {"RTX 3090", 24576},
                                             {"RTX 4090", 24564},
                                             {"RTX 5090", 32607},
                                             {"L40S", 46068},
                                             {"H100", 81559},
                                             {"H200", 143771}});

std::string squeezed(std::string_view name) {
  std::string key = to_lower(name);
  for (const std::string_view noise : {" ", "-", "_", "nvidia", "geforce", "rtx"})
    key = replace_all(key, noise, "");
  return key;
}

}  // namespace

Device find_device(std::string_view name) {
  std::vector<std::string> names;
  for (const Card& card : kCards) {
    if (squeezed(card.name) == squeezed(name)) return {std::string(card.name), card.memory_mib * kMiB};
    names.emplace_back(card.name);
  }
  fail_usage("weigh does not know the card '{}'. Choose from {}, or give its memory with --vram.", name,
             join(names, ", "));
}

}  // namespace weigh
