// The command line.
#pragma once

#include <string>
#include <vector>

namespace weigh {

// `arguments` leaves out the program's name. Returns the exit status, and never throws.
int run_command_line(std::vector<std::string> arguments);

}  // namespace weigh
