// weigh view: writes the page and opens it.
#pragma once

#include "app/cli/commands.h"
#include "app/page/view.h"

namespace weigh {

ExitStatus run_command(const ViewRequest& request, bool as_json);

}  // namespace weigh
