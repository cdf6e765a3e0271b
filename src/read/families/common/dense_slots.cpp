#include "read/families/common/dense_slots.h"

#include <algorithm>
#include <array>

namespace weigh {

DenseSlot dense_slot_of(std::string_view architecture) {
  constexpr auto kSlots = std::to_array<DenseSlot>({
      {.architecture = "gemma-embedding",
       .place = DensePlace::kAfterAnyPooling,
       .takes_bias = false,
       .has_second = true},
      {.architecture = "lfm2", .place = DensePlace::kAfterAnyPooling},
      {.architecture = "qwen3", .place = DensePlace::kAfterAnyPooling, .has_answers = true},
      {.architecture = "qwen3vl", .has_answers = true},
      {.architecture = "bert", .place = DensePlace::kHeadOnFirstToken},
      {.architecture = "modern-bert", .place = DensePlace::kHeadOnMean},
  });
  const auto* slot = std::ranges::find(kSlots, architecture, &DenseSlot::architecture);
  return slot == kSlots.end() ? DenseSlot() : *slot;
}

}  // namespace weigh
