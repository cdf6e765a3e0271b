// The one way from an opened source to its quants, whatever their targets.
#pragma once

#include "app/quantize/order.h"
#include "app/quantize/request.h"
#include "read/source/source.h"

namespace weigh {

// `source` is changed only to read from a copy on disk, so that later calls need not fetch it either.
QuantizeReport quantize_source(const QuantizeRequest& request, const Order& order, Source& source);

}  // namespace weigh
