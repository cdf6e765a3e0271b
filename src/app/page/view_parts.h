// The parts of the page's data. For this layer's source files only.
#pragma once

#include <json/json.h>

#include <cstdint>
#include <string>
#include <vector>

#include "app/page/view.h"
#include "app/report/inspect.h"
#include "read/model/folding.h"

namespace weigh {

Json::Value runs_json(const NumberRuns& runs);

// Sets a model's "tensors", "files", "layers" and "arithmetic".
void add_contents(const InspectReport& contents, Json::Value& model);

// What the page lets one choose.
std::vector<std::uint64_t> offered_contexts(const Architecture& architecture);
std::vector<std::string> offered_cache_types(Runtime runtime, Launcher launcher = Launcher::kNone);
bool is_offered_on(Runtime runtime, const Device& device);
// A machine of each class. Machines of one class have the same overhead.
std::vector<Device> machine_classes(Runtime runtime);

// The figures and phrases of fit's rule, and the machines.
Json::Value rule_json();
// A model's terms for that rule, for each runtime.
Json::Value plans_json(const ViewedModel& viewed);

// Ready sums, for programs that read the JSON. Sets "runtimes" and "serve_flags", and those of each "fit".
void add_fit_terms(const ViewReport& report, Json::Value& root);

}  // namespace weigh
