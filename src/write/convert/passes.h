// Which files of a run share one read of a source, and the fingerprints under which they resume.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "write/convert/workplace.h"
#include "write/convert/write_outputs.h"

namespace weigh {

struct PlacedFile {
  const Conversion* conversion;
  const Workplace* workplace;
  const TensorFile* plan;
  std::optional<std::uint64_t> fingerprint;
};

// The files of one track.
using FileGroup = std::vector<PlacedFile>;
// The tracks that share one read of a source.
struct Pass {
  std::vector<FileGroup> groups;
  bool is_checked = false;  // against the Hub's hashes, and so in the source's order
};

inline const Conversion& conversion_of(const FileGroup& group) { return *group.front().conversion; }

// There is a workplace for each conversion.
std::vector<FileGroup> group_files(std::span<const Conversion> conversions,
                                   const std::deque<Workplace>& workplaces);

// Looks at the partial files, since work that has begun must go on in its order.
std::vector<Pass> plan_passes(std::vector<FileGroup> groups);

// Of all files together. Empty if the source cannot be recognised again.
std::optional<std::uint64_t> run_fingerprint(std::span<const FileGroup> groups);

}  // namespace weigh
