// Tells which folders weigh may write into, or replace.
#pragma once

#include <filesystem>

#include "recipe/output.h"

namespace weigh {

bool is_written_by_weigh(const std::filesystem::path& folder);

// Throws unless nothing is at `path`, or an empty folder, or with `overwrite` one that weigh wrote.
void require_free_for_folder(const std::filesystem::path& path, bool overwrite);

// For one part of an output, whose folder other processes may be writing into. Puts the card there, and
// throws if the folder holds anything that is no part of this output.
void claim_folder(const Output& output);

}  // namespace weigh
