// A text or data set that the user names by its address, as in hf://datasets/OWNER/NAME/FILE.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/core/monitor.h"

namespace weigh {

bool is_text_address(std::string_view text);

// Its copy in the cache, under the file's own name. It is fetched unless the same version is there.
std::filesystem::path fetch_text(const std::string& address, const Monitor& monitor);

}  // namespace weigh
