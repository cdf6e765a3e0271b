// Writes a folder of safetensors, which appears only when whole.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "convert/importance.h"
#include "convert/write_files.h"
#include "io/byte_source.h"
#include "model/model.h"
#include "recipe/folder_files.h"
#include "recipe/folder_recipe.h"

namespace weigh {

// What the first lines of a model card say when weigh wrote it.
inline constexpr std::string_view kCardMark = "quantized_with: weigh\n";

struct FolderPlan {
  std::filesystem::path path;
  std::vector<Shard> shards;
  std::map<std::string, SourcePtr> small_files;
};

bool is_written_by_weigh(const std::filesystem::path& folder);

// Throws unless nothing is at `path`, or an empty folder, or with `overwrite` one that weigh wrote.
void require_free_for_folder(const std::filesystem::path& path, bool overwrite);

// Works in "PATH.weigh-partial", from which the same call resumes.
WriteResult write_folder(const Model& model, const FolderRecipe& recipe, const Importance& importance,
                         const FolderPlan& plan, const WriteOptions& options);

// Writes `share`, some of the files of `whole`, straight into their folder, where other processes may be
// writing the rest. Throws if the folder holds anything else.
WriteResult write_share(const Model& model, const FolderRecipe& recipe, const Importance& importance,
                        const FolderPlan& whole, const FolderPlan& share, const WriteOptions& options);

}  // namespace weigh
