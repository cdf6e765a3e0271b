// What the served page may ask for.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "options/call.h"

namespace weigh {

struct Order {
  std::function<std::string(Call&)> work;  // returns JSON
  bool writes = false;
};

// `body` is {"command": NAME, "source": TEXT, "options": {NAME: TEXT or true}}. No option that names a place
// to write to, or that replaces a file, is taken. Throws an Error for anything else.
Order parse_order(std::string_view body);

}  // namespace weigh
