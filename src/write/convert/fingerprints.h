// Tells whether a partial file holds work that this run can continue.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "write/convert/write_outputs.h"

namespace weigh {

// Raise it whenever the same request would write other bytes, or write them in another order. Partial files
// and the cache's converted models are then made again.
inline constexpr std::string_view kConversionMethod = "conversion 2";

// Of all that the file's content depends on. Empty when the source cannot tell whether it has changed.
std::optional<std::uint64_t> content_fingerprint(std::optional<std::uint64_t> source,
                                                 const Conversion& conversion, const TensorFile& file);

}  // namespace weigh
