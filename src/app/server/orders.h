// What the served page may ask for.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "app/options/call.h"

namespace weigh {

struct JobOrder {
  std::function<std::string(Call&)> work;  // returns JSON
  bool writes = false;
};

// `body` is {"command": NAME, "source": TEXT, "options": {NAME: TEXT or true}}. No option that names a place
// to write to, or that replaces a file, is taken. Throws an Error for anything else.
JobOrder parse_order(std::string_view body);

}  // namespace weigh
