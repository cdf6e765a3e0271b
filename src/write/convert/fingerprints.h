// Tells whether a partial file holds work that this run can continue.
#pragma once

#include <cstdint>
#include <optional>

#include "write/convert/write_outputs.h"

namespace weigh {

// Of all that the file's content depends on. Empty when the source cannot tell whether it has changed.
std::optional<std::uint64_t> content_fingerprint(std::optional<std::uint64_t> source,
                                                 const Conversion& conversion, const TensorFile& file);

}  // namespace weigh
