// The small files beside the weights: configs and templates.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/core/json_node.h"
#include "base/core/sizes.h"
#include "base/io/file_set.h"

namespace weigh {

inline constexpr std::uint64_t kMaxSideFileBytes = 32 * kMiB;

void require_within_limit(const ByteSource& source, std::uint64_t bytes, std::uint64_t limit);

// At most the first `length` bytes.
std::string read_head(const ByteSource& source, std::uint64_t length);
std::string read_text(const ByteSource& source);

// A null source gives a missing value. Anything but an object is refused.
JsonNode read_json(const SourcePtr& source);

// Fetches whole files side by side; null for those that do not exist.
std::vector<SourcePtr> open_whole(FileSet& files, const std::vector<std::string>& paths);

// "a/b/" for "a/b/c.json", and "" for "c.json".
std::string folder_of(std::string_view path);

// The config, tokenizer and template files that a model in `folder` may have.
std::vector<std::string> side_file_paths(FileSet& files, const std::string& folder);

}  // namespace weigh
