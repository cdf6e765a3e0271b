// Regular expressions from users and files. Matching takes time linear in the text, whatever the pattern.
#pragma once

#include <memory>
#include <string_view>

#include "base/core/error.h"

namespace re2 {
class RE2;
}

namespace weigh {

// Cheap to copy, and safe to use concurrently.
class Pattern {
 public:
  // Throws an Error of `kind` for a bad expression. `origin` says where it was written.
  Pattern(std::string_view expression, std::string_view origin, ErrorKind kind = ErrorKind::kInput);

  bool is_found_in(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace weigh
