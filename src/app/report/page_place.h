// Keeps the page of --html off the other files of its command.
#pragma once

#include <string>
#include <vector>

#include "run/eval/results.h"

namespace weigh {

// Throws a usage Error if the page could replace a text, the checks, one of `inputs`, or what is written to
// `output`.
void require_page_apart(const MeasureRequest& measure, std::vector<std::string> inputs,
                        const std::string& output = "");

}  // namespace weigh
