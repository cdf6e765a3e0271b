// What one slice has measured, kept until the last slice is done and the imatrix can be written.
//
// Each weight has four u64 (the lengths of its name, of its factor's owner, of its squares and of its
// counts), its peak as an f64, and then those four.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "read/formats/imatrix.h"
#include "run/calibrate/peaks.h"
#include "write/rounding/factors.h"

namespace weigh {

struct InputStatistics {
  std::map<std::string, InputSums> sums;
  Peaks peaks;
  FactorOwners owners;
};

void write_sums(const std::filesystem::path& path, const InputStatistics& statistics);
// Adds them to `statistics`. False if the entry is a miss, or one of its factors in the folder `factors` is.
bool read_sums(const std::filesystem::path& path, const std::filesystem::path& factors,
               InputStatistics& statistics);

}  // namespace weigh
