// weigh view: writes the page and opens it.
#pragma once

#include "cli/commands.h"
#include "page/view.h"

namespace weigh {

ExitStatus run_command(const ViewRequest& request, bool as_json);

}  // namespace weigh
