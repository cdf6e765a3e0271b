// Tells whether a model's weights are those of an earlier run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "read/source/source.h"

namespace weigh {

// `file` is one of the source's own list.
// These two are empty when nothing would tell of a change, and so nothing may be reused.
std::string file_version(const Source& source, const WeightFile& file);
std::optional<std::uint64_t> source_fingerprint(const Source& source);

// A name for cache entries, which differs whenever the weights do.
std::string identity_of(const Source& source);

}  // namespace weigh
