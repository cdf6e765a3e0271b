#include "base/cache/methods.h"

#include <map>

namespace weigh {

std::string_view method_version(std::string_view layer) {
  static const std::map<std::string_view, std::string_view> versions = {
#include "methods.inc"
  };
  return versions.at(layer);
}

}  // namespace weigh
