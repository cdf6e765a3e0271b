// Lays a recipe out as a folder: shards of safetensors, and the small files beside them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "plan/recipe/output.h"

namespace weigh {

inline constexpr std::uint64_t kUsualShardBytes = 5'000'000'000;

inline constexpr const char* kCardName = "README.md";
// What the first lines of a model card say when weigh wrote it.
inline constexpr std::string_view kCardMark = "quantized_with: weigh\n";

// The card lists the small files that weigh wrote beside it, one a line after this. The index lists the
// shards.
inline constexpr std::string_view kCardFileMark = "    wrote:    ";
inline constexpr const char* kIndexName = "model.safetensors.index.json";

// True for a line that weigh itself puts into a card.
bool is_line_of_card(std::string_view line);

// Zero `split_bytes` takes the usual size. Only a shard of one weight, or one stack of them, is larger.
std::vector<TensorFile> plan_shards(const Recipe& recipe, std::uint64_t split_bytes);

// Those of `side`, and the config, index and card of an output whose shards are planned.
SmallFiles plan_small_files(const Output& output, const SideData& side, const Provenance& provenance);

}  // namespace weigh
