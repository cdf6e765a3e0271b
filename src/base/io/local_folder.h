// A folder on this machine, as a model's files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>

#include "base/io/file_set.h"

namespace weigh {

// A listing has all of the top folder, then goes level by level until it reaches either limit, so that a
// data set or a virtual environment beside the weights costs little.
inline constexpr int kMaxFolderDepth = 6;
inline constexpr std::size_t kMaxFolderEntries = 50'000;

// Touches the disk only when asked. Follows links, and lists nothing whose name starts with a dot.
// An empty `folder` is the current one.
std::shared_ptr<FileSet> local_folder(const std::filesystem::path& folder);

}  // namespace weigh
