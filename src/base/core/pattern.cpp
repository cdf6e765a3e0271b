#include "base/core/pattern.h"

#include <re2/re2.h>

#include <string>

namespace weigh {

Pattern::Pattern(std::string_view expression, std::string_view origin, ErrorKind kind)
    : compiled_(std::make_shared<const RE2>(std::string(expression), RE2::Quiet)) {
  if (compiled_->ok()) return;
  throw Error(kind,
              fmt::format("{}: cannot read the regular expression '{}' ({}). Write it without look-around or "
                          "back-references.",
                          origin, expression, compiled_->error()));
}

bool Pattern::is_found_in(std::string_view text) const { return RE2::PartialMatch(text, *compiled_); }

}  // namespace weigh
