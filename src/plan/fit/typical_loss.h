// What a quant usually loses: a mean KL divergence, as on a model of about 8B parameters.
#pragma once

#include "plan/fit/quants.h"

namespace weigh {

// By its name, or else by its bits. docs/fit.md names the sources.
double typical_loss(const QuantWeights& weights);

}  // namespace weigh
