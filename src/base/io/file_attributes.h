// Lets a file that will replace another keep what the file system knows of that one.
#pragma once

#include <filesystem>

namespace weigh {

// Gives `to` the owner, group, mode, access list and extended attributes of `from`, and waits for the disk.
// Throws if one cannot be kept. Unless `is_whole`, its owner may still write it.
void copy_attributes(const std::filesystem::path& from, const std::filesystem::path& to, bool is_whole);

}  // namespace weigh
