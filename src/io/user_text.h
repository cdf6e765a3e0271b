// Text files as people save them.
#pragma once

#include <cstdint>
#include <string>

namespace weigh {

struct UserText {
  std::string text;  // UTF-8, with plain line ends and no byte-order mark
  bool is_whole = true;
};

// Reads about `most_bytes` at most. A pipe will do. Takes UTF-8, or UTF-16 with a byte-order mark, and
// throws for anything else.
UserText read_user_text(const std::string& path, std::uint64_t most_bytes);

}  // namespace weigh
