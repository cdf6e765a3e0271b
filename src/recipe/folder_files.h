// Lays a folder's recipe out as shards of safetensors.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/checkpoint.h"
#include "recipe/folder_recipe.h"

namespace weigh {

inline constexpr std::uint64_t kUsualShardBytes = 5'000'000'000;

struct Shard {
  std::string name;
  std::string header;
  std::uint64_t file_bytes = 0;
  std::size_t first_tensor = 0;  // index into the layout's tensors
  std::size_t end_tensor = 0;
  std::vector<StoredTensor> parts;  // of those, matrix by matrix, with their offsets
};

// Zero `split_bytes` takes the usual size. Only a shard of one weight, or one stack of them, is larger.
std::vector<Shard> plan_shards(const FolderRecipe& recipe, std::uint64_t split_bytes);

// model.safetensors.index.json
std::string shard_index_text(std::span<const Shard> shards);

}  // namespace weigh
