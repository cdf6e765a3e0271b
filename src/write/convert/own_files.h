// --force replaces the file that the user named. Under a name that weigh chose, it replaces only weigh's
// work.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace weigh {

// By its keys, or those of the first part of its split set.
bool is_gguf_of_weigh(const std::filesystem::path& path);

// Throws if anything else is at `path`.
void require_free_or_own_gguf(const std::filesystem::path& path);

// Copies the file at `path` to "STEM.earlier.ENDING", or the like with a number, and gives that name.
std::filesystem::path keep_earlier(const std::filesystem::path& path);

// Does so, and warns, if the Modelfile at `path` has a line that `text` lacks, other than its context.
void keep_earlier_modelfile(const std::filesystem::path& path, std::string_view text,
                            std::vector<std::string>& warnings);

}  // namespace weigh
