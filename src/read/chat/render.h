// Runs a parsed template.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "read/chat/syntax.h"

namespace weigh::jinja {

using Variables = std::map<std::string, Value>;
// What strftime_now gives for a format.
using Clock = std::function<std::string(const std::string& format)>;

// Throws, with no full stop, if the template raises, uses what weigh lacks, or runs too long.
std::string render(const Node& whole, Variables variables, const Clock& clock);

}  // namespace weigh::jinja
