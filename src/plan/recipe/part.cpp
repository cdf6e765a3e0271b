#include "plan/recipe/part.h"

#include <optional>
#include <vector>

#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {

Part parse_part(std::string_view text) {
  constexpr std::uint64_t kMaxCount = 100'000;
  const std::vector<std::string_view> halves = split(text, '/');
  const Part part{parse_unsigned(trim(halves.front())).value_or(0),
                  parse_unsigned(trim(halves.back())).value_or(0)};
  if (halves.size() != 2 || part.number == 0 || part.number > part.count || part.count > kMaxCount)
    fail_usage("cannot read '{}' as a part. Write K/N, such as 3/8, with K from 1 to N and N at most {}.",
               text, kMaxCount);
  return part;
}

}  // namespace weigh
