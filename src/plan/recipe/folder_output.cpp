#include "plan/recipe/folder_output.h"

#include <fmt/format.h>
#include <json/json.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/memory_source.h"
#include "plan/recipe/folder_config.h"
#include "read/formats/checkpoint.h"
#include "read/formats/safetensors.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMaxShards = 500;
// More than a part's entry in the header takes beside its name.
constexpr std::uint64_t kEntryBytes = 160;

std::string shard_index_text(std::span<const TensorFile> shards) {
  Json::Value root;
  std::uint64_t bytes = 0;
  for (const TensorFile& shard : shards) {
    bytes += shard.bytes - shard.header.size();
    for (const StoredTensor& part : shard.parts) root["weight_map"][part.name] = shard.path;
  }
  root["metadata"]["total_size"] = Json::UInt64{bytes};
  return Json::writeString(Json::StreamWriterBuilder(), root) + "\n";
}

std::string model_card(const Provenance& provenance, const Recipe& recipe) {
  // In an indented block, a name cannot act as markup.
  return fmt::format(
      "---\n{}{}---\n\nWritten by weigh.\n\n    source:   {}\n    revision: {}\n    recipe:   {}{}{}\n",
      kCardMark, recipe.target.runtime == Runtime::kMlx ? "library_name: mlx\n" : "",
      printable(provenance.source),
      provenance.revision.empty() ? "not recorded" : printable(provenance.revision), recipe.name(),
      recipe.usual.group > 0 ? fmt::format(" --group-size {}", recipe.usual.group) : "",
      printable(provenance.options));
}

}  // namespace

bool is_line_of_card(std::string_view line) {
  return std::ranges::any_of(
      split("---|quantized_with: weigh|library_name: mlx|Written by weigh.|source: |revision: |recipe: "
            "|wrote: ",
            '|'),
      [&](std::string_view start) { return trim(line).empty() || trim(line).starts_with(start); });
}

std::vector<TensorFile> plan_shards(const Recipe& recipe, std::uint64_t split_bytes) {
  const std::uint64_t limit =
      split_bytes > 0 ? split_bytes : std::max(kUsualShardBytes, 2 * recipe.bytes() / kMaxShards + 1);
  std::vector<TensorFile> shards(1);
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
    TensorFile& shard = shards[i];
    shard.path = shards.size() == 1 ? "model.safetensors"
                                    : fmt::format("model-{:05}-of-{:05}.safetensors", i + 1, shards.size());
    shard.header =
        write_safetensors_header(recipe.target.runtime == Runtime::kMlx ? "mlx" : "pt", shard.parts);
    shard.bytes = shard.header.size();
    for (const StoredTensor& part : shard.parts) shard.bytes += part.bytes;
  }
  return shards;
}

SmallFiles plan_small_files(const Output& output, const SideData& side, const Provenance& provenance) {
  SmallFiles files = side.files;
  const auto add = [&](const std::string& name, std::string text) {
    files[name] = memory_source(name, std::move(text));
  };
  if (side.config) add("config.json", folder_config(side.config, output.recipe));
  add(kIndexName, shard_index_text(output.files));
  std::string card = model_card(provenance, output.recipe);
  for (const auto& [name, file] : files) card += fmt::format("{}{}\n", kCardFileMark, printable(name));
  add(kCardName, card);
  return files;
}

}  // namespace weigh
