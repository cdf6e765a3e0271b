// What an earlier run has put into the folder, as the cache remembers it. The folder itself holds only what
// is uploaded.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/quantize/request.h"

namespace weigh {

// `key` names all that the outputs depend on. Empty unless every file is as it was left.
std::optional<std::vector<QuantizeOutput>> finished_outputs(const std::string& key);
void note_outputs(const std::string& key, const std::vector<QuantizeOutput>& outputs);

// Throws if a small file is in the way that no run has written, or that was changed since.
void require_own_file(const std::filesystem::path& path, bool overwrite);
void write_own_file(const std::filesystem::path& path, std::string_view content);

}  // namespace weigh
