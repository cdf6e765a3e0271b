// The commands that make and serve a quant.
#pragma once

#include <string>
#include <vector>

#include "plan/fit/plan.h"
#include "plan/fit/quants.h"
#include "plan/fit/serving.h"
#include "read/source/source.h"

namespace weigh {

QuantPlace place_of(const Source& source, const QuantWeights& weights, Runtime runtime,
                    Launcher launcher = Launcher::kNone);

// The options of `weigh quantize`, without their dashes, that leave out what was not planned for.
std::vector<std::string> left_out(const Source& source, const Workload& workload);

// Notes what `weigh quantize` has to be allowed, in each quant that is yet to be made.
void note_concerns(const Source& source, const Workload& workload, std::vector<QuantWeights>& quants);

// `is_estimate` says that weigh cannot convert this model itself.
std::vector<std::string> commands_for(const Source& source, const FitOption& option, const Setting& setting,
                                      bool is_estimate);

}  // namespace weigh
