// A file that cmake/Embed.cmake has built into the program.
#pragma once

#include <span>
#include <string_view>

namespace weigh {

struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

}  // namespace weigh
