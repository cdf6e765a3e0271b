#include "recipe/names.h"

#include "core/text.h"
#include "recipe/targets.h"

namespace weigh {

std::string base_name(const Source& source) {
  std::string name = short_name(source);
  for (const Target& target : all_targets()) {
    const std::size_t stem = name.size() - target.name.size() - 1;
    if (name.size() > target.name.size() + 1 && to_upper(name).ends_with(target.name) &&
        contains("-._", name.substr(stem, 1))) {
      return name.substr(0, stem);
    }
  }
  return name;
}

}  // namespace weigh
