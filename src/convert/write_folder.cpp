#include "convert/write_folder.h"

#include <algorithm>
#include <filesystem>
#include <random>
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
constexpr const char* kCard = "README.md";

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

// Every part puts the same card in the folder before anything else. So files without that card are another
// model's, and those that the plan does not name are another split's.
void claim_folder(const FolderPlan& plan) {
  make_folder(plan.path);
  std::set<std::string> names;
  for (const Shard& shard : plan.shards) names.insert(shard.name);
  for (const auto& [name, source] : plan.small_files) names.insert(*fs::path(name).begin());
  const std::vector<fs::path> present(fs::directory_iterator(plan.path), fs::directory_iterator{});
  const std::string card = read_text(*plan.small_files.at(kCard));
  const SourcePtr found = open_local_file(plan.path / kCard);
  const bool is_claimed = found && read_head(*found, card.size() + 1) == card;
  for (const fs::path& path : present) {
    const std::string name = path.extension() == kPartial ? path.stem() : path.filename();
    // Network file systems leave hidden files of their own.
    if (!name.starts_with('.') && !(is_claimed && names.contains(name)))
      fail(
          "{} is no part of this output. Give all parts the same revision and options, and a new folder with "
          "-o.",
          path.string());
  }
  if (is_claimed) return;
  const fs::path own = plan.path / fmt::format(".card-{}", std::random_device()());
  write_whole_file(own, card, false);
  fs::rename(own, plan.path / kCard);
}

}  // namespace

bool is_written_by_weigh(const fs::path& folder) {
  std::error_code ignored;
  const SourcePtr card = fs::is_directory(folder, ignored) ? open_local_file(folder / kCard) : nullptr;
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
  claim_folder(whole);
  std::map<std::string, SourcePtr> small_files = share.small_files;
  small_files.erase(kCard);
  for (const auto& [name, source] : small_files) {
    const PlannedFile file{whole.path / name, source->size()};
    require_room_for({&file, 1}, options.overwrite);
  }
  const WriteResult result =
      write_files(model, *recipe.layout, importance, plan_files(recipe, share.shards, whole.path), options);
  for (const auto& [name, source] : small_files) copy_file(*source, whole.path / name);
  return result;
}

}  // namespace weigh
