// Files that keep their own format, since other code reads them by their path: models and texts. The checksum
// of each is an entry beside it.
#pragma once

#include <filesystem>
#include <string>

#include "base/core/monitor.h"

namespace weigh {

// Of any local file's content, in hex. Empty if there is no such file. One of over 1 GiB is not read again
// for as long as the file system says that nothing has touched it.
std::string file_checksum(const std::filesystem::path& path, const Monitor& monitor);

void seal_file(const std::filesystem::path& path, const Monitor& monitor);
// Whether it holds what it did when it was sealed.
bool is_sealed(const std::filesystem::path& path, const Monitor& monitor);

}  // namespace weigh
