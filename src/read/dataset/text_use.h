// What was taken of a text that the user gave.
#pragma once

#include <cstdint>
#include <string>

namespace weigh {

struct TextUse {
  std::string name;
  std::string field;                // of a data set's rows; empty for plain text
  std::uint64_t tokens = 0;         // that are run
  std::uint64_t total_tokens = 0;   // of the whole text
  bool is_total_estimated = false;  // from a sample
};

}  // namespace weigh
