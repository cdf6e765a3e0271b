#include "recipe/folder_files.h"

#include <fmt/format.h>
#include <json/json.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "core/error.h"
#include "formats/checkpoint.h"
#include "formats/safetensors.h"
#include "recipe/folder_layout.h"
#include "recipe/folder_recipe.h"

namespace weigh {
namespace {

// All are open at once, and a process is commonly allowed 1,024 files.
constexpr std::uint64_t kMaxShards = 500;
// More than a part's entry in the header takes beside its name.
constexpr std::uint64_t kEntryBytes = 160;

}  // namespace

std::vector<Shard> plan_shards(const FolderRecipe& recipe, std::uint64_t split_bytes) {
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < recipe.encodings.size(); ++i) total += recipe.tensor_bytes(i);
  const std::uint64_t limit =
      split_bytes > 0 ? split_bytes : std::max(kUsualShardBytes, 2 * total / kMaxShards + 1);
  std::vector<Shard> shards(1);
  std::uint64_t used = kEntryBytes;
  for (std::size_t i = 0; i < recipe.encodings.size(); ++i) {
    const std::uint64_t bytes =
        recipe.tensor_bytes(i) + recipe.stored_matrices(i) * recipe.parts(i).size() *
                                     (kEntryBytes + recipe.layout->tensors[i].name.size());
    if (used + bytes > limit && !shards.back().parts.empty()) {
      shards.push_back({.first_tensor = i});
      used = kEntryBytes;
    }
    for (std::uint64_t matrix = 0; matrix < recipe.stored_matrices(i); ++matrix)
      std::ranges::move(recipe.parts(i, matrix), std::back_inserter(shards.back().parts));
    shards.back().end_tensor = i + 1;
    used += bytes;
  }
  if (shards.size() > kMaxShards)
    fail_usage("that --split-size makes {} shards, over the limit of {}. Choose a larger one.", shards.size(),
               kMaxShards);
  for (std::size_t i = 0; i < shards.size(); ++i) {
    Shard& shard = shards[i];
    shard.name = shards.size() == 1 ? "model.safetensors"
                                    : fmt::format("model-{:05}-of-{:05}.safetensors", i + 1, shards.size());
    shard.header =
        write_safetensors_header(recipe.target.runtime == Runtime::kMlx ? "mlx" : "pt", shard.parts);
    shard.file_bytes = shard.header.size();
    for (const StoredTensor& part : shard.parts) shard.file_bytes += part.bytes;
  }
  return shards;
}

std::string shard_index_text(std::span<const Shard> shards) {
  Json::Value root;
  std::uint64_t bytes = 0;
  for (const Shard& shard : shards) {
    bytes += shard.file_bytes - shard.header.size();
    for (const StoredTensor& part : shard.parts) root["weight_map"][part.name] = shard.name;
  }
  root["metadata"]["total_size"] = Json::UInt64{bytes};
  return Json::writeString(Json::StreamWriterBuilder(), root) + "\n";
}

}  // namespace weigh
