// Tells the files that a program downloads and manages from the user's own.
#pragma once

#include <filesystem>
#include <string>

namespace weigh {

// Such as "the Hugging Face cache", if `path` lies there or leads there through links. Otherwise empty.
std::string store_holding(const std::filesystem::path& path);

}  // namespace weigh
