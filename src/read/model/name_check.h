// Compares the sizes in a model's name, such as "35B-A3B", with its counts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "read/model/census.h"

namespace weigh {

struct NameClaim {
  std::string text;  // "A3B"
  bool is_active = false;
  std::uint64_t claimed = 0;
  std::uint64_t counted = 0;  // the backbone, or its active part
  bool agrees = false;
};

// "8x7B" and "E2B" are no plain sizes, and are passed over.
std::vector<NameClaim> check_name(std::string_view name, const Census& census);

}  // namespace weigh
