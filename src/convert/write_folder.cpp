#include "convert/write_folder.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "convert/importance.h"
#include "convert/job.h"
#include "convert/write_files.h"
#include "core/error.h"
#include "core/sizes.h"
#include "core/text.h"
#include "formats/side_files.h"
#include "io/byte_source.h"
#include "io/local_file.h"
#include "io/output_file.h"
#include "io/stream.h"
#include "model/model.h"
#include "recipe/folder_files.h"
#include "recipe/folder_recipe.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPartial = ".weigh-partial";

std::vector<FilePlan> plan_files(const FolderRecipe& recipe, std::span<const Shard> shards,
                                 const fs::path& folder) {
  std::vector<FilePlan> plans;
  for (const Shard& shard : shards) {
    FilePlan& plan = plans.emplace_back(
        FilePlan{{folder / shard.name, shard.file_bytes}, shard.header, shard.first_tensor});
    auto part = shard.parts.begin();
    for (std::size_t i = shard.first_tensor; i < shard.end_tensor; ++i) {
      Destination& destination = plan.destinations.emplace_back(Destination{nullptr, recipe.encodings[i]});
      destination.offsets.assign(recipe.stored_matrices(i),
                                 std::vector<std::uint64_t>(recipe.parts(i).size()));
      for (std::vector<std::uint64_t>& offsets : destination.offsets)
        std::ranges::generate(offsets, [&] { return part++->offset; });
    }
  }
  return plans;
}

void remove_leftovers(const FolderPlan& plan, const fs::path& staging) {
  for (const fs::path& path :
       std::vector<fs::path>(fs::directory_iterator(staging), fs::directory_iterator())) {
    if (std::ranges::count(plan.shards, path.filename().string(), &Shard::name) == 0) fs::remove_all(path);
  }
}

void copy_file(const ByteSource& source, const fs::path& path) {
  make_folder(path.parent_path());
  OutputFile file(path, source.size(), true);
  stream_file(source, 0,
              [&](std::uint64_t offset, std::span<const std::byte> bytes) { file.write(offset, bytes); });
  file.commit();
}

// Shards of another split would be taken for part of the model.
void require_no_strangers(const FolderPlan& plan) {
  std::set<std::string> names;
  for (const Shard& shard : plan.shards) names.insert(shard.name);
  for (const auto& [name, source] : plan.small_files) names.insert(*fs::path(name).begin());
  for (const fs::path& path : fs::directory_iterator(plan.path)) {
    const std::string name = path.extension() == kPartial ? path.stem() : path.filename();
    const bool is_foreign_card = path.filename() == "README.md" && !is_written_by_weigh(plan.path);
    // Network file systems leave hidden files of their own.
    if (is_foreign_card || (!names.contains(name) && !name.starts_with('.')))
      fail(
          "{} is no part of this output. Give all parts the same options, and a folder of their own with -o.",
          path.string());
  }
}

}  // namespace

bool is_written_by_weigh(const fs::path& folder) {
  std::error_code ignored;
  const SourcePtr card = fs::is_directory(folder, ignored) ? open_local_file(folder / "README.md") : nullptr;
  return card && contains(read_head(*card, kKiB), kCardMark);
}

void require_free_for_folder(const fs::path& path, bool overwrite) {
  std::error_code ignored;
  if (!fs::exists(path, ignored) || (fs::is_directory(path, ignored) && fs::is_empty(path, ignored))) return;
  if (!is_written_by_weigh(path))
    fail("{} exists, and is no folder that weigh wrote. Name a new folder with -o.", path.string());
  if (!overwrite)
    fail("{} exists. Add --force to replace it with all that is in it, or choose another name with -o.",
         path.string());
}

WriteResult write_folder(const Model& model, const FolderRecipe& recipe, const Importance& importance,
                         const FolderPlan& plan, const WriteOptions& options) {
  const fs::path path = fs::weakly_canonical(fs::absolute(plan.path));
  const fs::path staging = path.string().append(kPartial);
  make_folder(staging);
  WriteResult result;
  try {
    result = write_files(model, *recipe.layout, importance, plan_files(recipe, plan.shards, staging),
                         {true, options.revision, options.run});
  } catch (const Error&) {
    std::error_code ignored;  // it holds work to resume
    fs::remove(staging, ignored);
    throw;
  }
  remove_leftovers(plan, staging);
  for (const auto& [name, source] : plan.small_files) copy_file(*source, staging / name);
  require_free_for_folder(path, options.overwrite);
  fs::remove_all(path);
  fs::rename(staging, path);
  return result;
}

WriteResult write_share(const Model& model, const FolderRecipe& recipe, const Importance& importance,
                        const FolderPlan& whole, const FolderPlan& share, const WriteOptions& options) {
  make_folder(whole.path);
  require_no_strangers(whole);
  for (const auto& [name, source] : share.small_files) {
    const PlannedFile file{whole.path / name, source->size()};
    require_room_for({&file, 1}, options.overwrite);
  }
  const WriteResult result =
      write_files(model, *recipe.layout, importance, plan_files(recipe, share.shards, whole.path), options);
  for (const auto& [name, source] : share.small_files) copy_file(*source, whole.path / name);
  return result;
}

}  // namespace weigh
