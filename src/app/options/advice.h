// What to say about a command line that did not parse.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "app/options/command_line.h"

namespace weigh {

struct ParseFault {
  std::string message;
  std::vector<std::string> extras;  // the words that were left over
  bool lacks_argument = false;
};

// `syntax` is what command_syntax gives, and `words` are as they were typed. Shows no address's secrets.
std::string advise(std::span<const CommandSyntax> syntax, const std::vector<std::string>& words,
                   const ParseFault& fault);

}  // namespace weigh
