// The parts of the page's data. For this layer's source files only.
#pragma once

#include <json/json.h>

#include "page/view.h"
#include "report/inspect.h"

namespace weigh {

// Sets a model's "tensors", "layers" and "arithmetic".
void add_contents(const InspectReport& contents, Json::Value& model);

// Sets "runtimes", "serve_flags", and the "fit" of each of "models".
void add_fit_terms(const ViewReport& report, Json::Value& root);

}  // namespace weigh
