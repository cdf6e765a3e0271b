// Runs a parsed template.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "read/chat/syntax.h"

namespace weigh::jinja {

using Variables = std::map<std::string, Value>;
// What strftime_now gives for a format.
using Clock = std::function<std::string(const std::string& format)>;

// Adds to `work`, which is about the bytes that are gone through. Throws, with no full stop, if the template
// raises, uses what weigh lacks, or works too much, here or with what `work` already has.
std::string render(const Node& whole, Variables variables, const Clock& clock, std::uint64_t& work);

}  // namespace weigh::jinja
