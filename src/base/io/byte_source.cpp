#include "base/io/byte_source.h"

#include "base/core/error.h"
#include "base/core/units.h"

namespace weigh {

void require_inside(const ByteSource& source, ByteRange range) {
  if (range.offset <= source.size() && range.length <= source.size() - range.offset) return;
  fail("{} is truncated: it has {} bytes, but {} are needed at offset {}. Download or copy it again.",
       source.name(), format_exact(source.size()), format_exact(range.length), format_exact(range.offset));
}

}  // namespace weigh
