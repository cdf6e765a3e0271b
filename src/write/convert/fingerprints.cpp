#include "write/convert/fingerprints.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/cache/methods.h"
#include "base/core/fingerprint.h"
#include "write/rounding/rounding.h"

namespace weigh {

std::optional<std::uint64_t> content_fingerprint(std::optional<std::uint64_t> source,
                                                 const Conversion& conversion, const TensorFile& file) {
  if (!source) return std::nullopt;
  const std::uint64_t inputs =
      extend_fingerprint(*source + conversion.importance->fingerprint(), file.header);
  return extend_with_encoders(extend_fingerprint(inputs, method_version("quantize")),
                              std::span(conversion.output.recipe.encodings)
                                  .subspan(file.first_tensor, file.end_tensor - file.first_tensor),
                              conversion.importance->has_feedback());
}

}  // namespace weigh
