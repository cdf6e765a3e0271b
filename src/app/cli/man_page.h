// weigh(1), in the man macros.
#pragma once

#include <span>
#include <string>

#include "app/options/command_line.h"

namespace weigh {

// `syntax` is what command_syntax gives.
std::string man_page(std::span<const CommandSyntax> syntax);

}  // namespace weigh
