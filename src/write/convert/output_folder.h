// Tells which folders weigh may write into, and which of their files are its own to replace.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plan/recipe/output.h"

namespace weigh {

bool is_written_by_weigh(const std::filesystem::path& folder);

// Apart from unfinished work, and what the file system itself puts there.
bool is_empty_folder(const std::filesystem::path& folder);

// Throws unless nothing is at `path`, or an empty folder, or with `overwrite` one that weigh wrote.
void require_free_for_folder(const std::filesystem::path& path, bool overwrite);

// A file in `folder` that weigh did not write, and that one of `names` would replace or be hidden by; or
// nothing.
std::filesystem::path file_in_the_way(const std::filesystem::path& folder,
                                      const std::vector<std::string>& names);

void require_none_in_the_way(const std::filesystem::path& folder, const std::vector<std::string>& names);

// Moves the files of the whole output in `from` to `to`, in place of those that weigh recorded there. Every
// other file stays. After a kill, the same call does the rest.
void move_output_folder(const std::filesystem::path& from, const std::filesystem::path& to);

// For one part of an output, whose folder other processes may be writing into. Puts the card there, and
// throws if the folder holds anything that is no part of this output.
void claim_folder(const Output& output);

}  // namespace weigh
