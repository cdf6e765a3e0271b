// Stops a run that would write something worse than was asked for, until the user allows it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "app/quantize/order.h"
#include "app/quantize/request.h"
#include "plan/recipe/draft.h"
#include "read/formats/imatrix.h"
#include "read/source/source.h"

namespace weigh {

// For all that the headers tell.
void stop_unless_allowed(const QuantizeRequest& request, const Order& order, const Source& source,
                         std::span<const Draft> drafts, std::vector<std::string>& warnings);

// For a user's imatrix that lacks a matrix whose type cannot do without.
void stop_for_unmeasured(const QuantizeRequest& request, const Source& source, const Recipe& recipe,
                         const Imatrix& imatrix, std::vector<std::string>& warnings);

}  // namespace weigh
