// No search improves visibly on Q8_0, or on the form that a model was trained for.
#pragma once

#include <optional>

#include "app/quantize/order.h"

namespace weigh {

// For a size that is a device with room for that, the request that names it instead.
std::optional<QuantizeRequest> without_needless_search(const QuantizeRequest& request, const Order& order,
                                                       const Source& source);

}  // namespace weigh
