// Lists of names that are written as one text, with spaces between them.
#pragma once

#include <algorithm>
#include <string_view>

#include "base/core/text.h"

namespace weigh {

inline bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

}  // namespace weigh
