// A page is passed around, so it names local files without the folders that they are in.
#pragma once

#include <string>
#include <string_view>

namespace weigh {

// `json` is a page's data. Sources that would get one name are numbered.
std::string without_local_paths(std::string_view json);

}  // namespace weigh
