// Finds what a model lacks of its original. It goes by the headers' own counts and the stored values, and by
// none of the converter's rules, whose faults it must be able to find.
#pragma once

#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "read/model/model.h"

namespace weigh {

// False for models of other widths, which were not made from one another.
bool may_come_from(const Model& candidate, const Model& original);

// A phrase for each place where `candidate` holds less than the original's language model. Either may be in
// any format.
std::vector<std::string> dropped_weights(const Model& original, const Model& candidate,
                                         const Monitor& monitor);

// A phrase for each tensor that a GGUF lacks, though it is needed or the other layers of its kind have it.
std::vector<std::string> gaps_in(const Model& gguf);

}  // namespace weigh
