// What the program says of itself.
#pragma once

#include "app/cli/commands.h"
#include "app/options/command_line.h"

namespace weigh {

ExitStatus run_command(const HelpRequest& request, bool as_json);
ExitStatus run_command(const VersionRequest& request, bool as_json);
ExitStatus run_command(const GenerateRequest& request, bool as_json);

}  // namespace weigh
