#include "convert/fingerprints.h"

#include <algorithm>
#include <span>
#include <vector>

#include "codecs/codec.h"
#include "core/fingerprint.h"
#include "rounding/rounding.h"

namespace weigh {
namespace {

// What the encoders make of a fixed sample, so that a release with other encoders starts afresh.
std::uint64_t extend_with_encoders(std::uint64_t fingerprint, std::span<const Encoding> encodings) {
  constexpr std::uint32_t kSampleValues = 4096;
  std::vector<float> values;
  std::vector<float> costs;
  for (std::uint32_t i = 1; i <= kSampleValues; ++i) {
    values.push_back(static_cast<float>(i * i * 7919 % 2003) / 1000 - 1);
    costs.push_back(static_cast<float>(1 + i % 7));
  }
  Guide guide(costs);
  std::vector<float> rounded(kSampleValues);
  std::vector<Encoding> seen;
  for (const Encoding& encoding : encodings) {
    if (std::ranges::count(seen, encoding) > 0 || !can_encode(encoding.type) ||
        (encoding.group > 0 && kSampleValues % encoding.group != 0))
      continue;
    seen.push_back(encoding);
    if (round_rows(encoding, values, kSampleValues, guide, rounded))
      fingerprint = extend_fingerprint(fingerprint, std::as_bytes(std::span(rounded)));
  }
  return fingerprint;
}

}  // namespace

std::optional<std::uint64_t> content_fingerprint(std::optional<std::uint64_t> source,
                                                 const Conversion& conversion, const TensorFile& file) {
  if (!source) return std::nullopt;
  return extend_with_encoders(extend_fingerprint(*source + conversion.importance->fingerprint(), file.header),
                              std::span(conversion.output.recipe.encodings)
                                  .subspan(file.first_tensor, file.end_tensor - file.first_tensor));
}

}  // namespace weigh
