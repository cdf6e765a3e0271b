// weigh quantize: writes a model in other types.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "app/quantize/request.h"
#include "read/model/census.h"

namespace weigh {

QuantizeReport quantize(const QuantizeRequest& request);
std::string to_json(const QuantizeReport& report);

// The tensors of `files` by type, largest first.
std::vector<NamedTally> tally_types(std::span<const QuantizeFile> files);

}  // namespace weigh
