// One slice's sums of squares, kept until the last slice is done and the imatrix can be written.
//
// The file starts with the number of weights. Each has four u64 (the lengths of its name, squares and counts,
// and whether it has a factor), and then those three.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "read/formats/imatrix.h"

namespace weigh {

void write_sums(const std::filesystem::path& path, const std::filesystem::path& factors,
                const std::map<std::string, InputSums>& sums);

// Adds them to `sums`. False if the file is not whole, or a factor that was there is gone.
bool read_sums(const std::filesystem::path& path, const std::filesystem::path& factors,
               std::map<std::string, InputSums>& sums);

}  // namespace weigh
