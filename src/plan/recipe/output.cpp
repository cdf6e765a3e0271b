#include "plan/recipe/output.h"

#include <utility>

#include "plan/recipe/folder_output.h"
#include "plan/recipe/gguf_metadata.h"
#include "plan/recipe/gguf_output.h"

namespace weigh {
namespace {

std::uint64_t bytes_beside_gguf_tensors(const Output& whole, std::uint64_t parts) {
  // For the name of the mix, which is not yet known, and for each part's own keys.
  constexpr std::uint64_t kSpareBytes = 64;
  constexpr std::uint64_t kPartBytes = 512;
  return whole.files.front().header.size() + kSpareBytes + parts * kPartBytes;
}

// With the widest mix, whose header and config are the longest. A kibibyte is for what the card will say.
std::uint64_t bytes_beside_folder_tensors(Recipe recipe, const SideData& side, std::uint64_t split_bytes) {
  for (Encoding& encoding : recipe.encodings)
    encoding.bits = encoding.method == Method::kMlx ? 8 : encoding.bits;
  recipe.usual.bits = 4;
  recipe.target.name = "";
  const Output output = plan_output(std::move(recipe), side, {}, "", split_bytes);
  std::uint64_t bytes = kKiB;
  for (const TensorFile& file : output.files) bytes += file.header.size();
  for (const auto& [name, file] : output.small_files) bytes += file->size();
  return bytes;
}

}  // namespace

Output plan_output(Recipe recipe, const SideData& side, const Provenance& provenance,
                   const std::filesystem::path& path, std::uint64_t split_bytes) {
  Output output{std::move(recipe)};
  if (output.recipe.target.is_folder()) {
    output.folder = path;
    output.files = plan_shards(output.recipe, split_bytes);
    output.small_files = plan_small_files(output, side, provenance);
  } else {
    Metadata metadata = side.metadata;
    add_recipe_metadata(metadata, output.recipe, provenance);
    output.files = plan_gguf_files(output.recipe, metadata, path, split_bytes);
  }
  return output;
}

std::uint64_t bytes_beside_tensors(const Recipe& recipe, const SideData& side, const Provenance& provenance,
                                   std::uint64_t total_bytes, std::uint64_t split_bytes) {
  if (recipe.target.is_folder()) return bytes_beside_folder_tensors(recipe, side, split_bytes);
  return bytes_beside_gguf_tensors(plan_output(recipe, side, provenance, "", 0),
                                   split_bytes == 0 ? 0 : 2 + total_bytes / split_bytes);
}

}  // namespace weigh
