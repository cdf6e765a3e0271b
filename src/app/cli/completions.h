// Tab completion for three shells. `syntax` is what command_syntax gives.
#pragma once

#include <span>
#include <string>

#include "app/options/command_line.h"

namespace weigh {

std::string bash_completions(std::span<const CommandSyntax> syntax);
std::string zsh_completions(std::span<const CommandSyntax> syntax);
std::string fish_completions(std::span<const CommandSyntax> syntax);

}  // namespace weigh
