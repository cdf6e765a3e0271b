// What the user names as a model.
#pragma once

#include <string>

#include "base/io/network_hooks.h"

namespace weigh {

struct SourceRequest {
  std::string name;      // a path, a Hub name, an address or a built-in profile
  std::string revision;  // optional
  NetworkHooks network;
};

}  // namespace weigh
