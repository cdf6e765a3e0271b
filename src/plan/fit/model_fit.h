// Plans every quant of one model, and recommends one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/fit/choice.h"
#include "plan/fit/overhead.h"
#include "plan/fit/plan.h"
#include "plan/fit/ready_made.h"
#include "plan/fit/setting.h"
#include "read/source/source.h"

namespace weigh {

ModelFit fit_model(const Source& source, const SettingRequest& request, std::vector<std::string>& warnings);

// Asks the Hub for quants that exist already.
void add_ready_made(const Source& source, const SettingRequest& request, const NetworkHooks& network,
                    ModelFit& fit);

// Weights only, for a model of which nothing but the size is known.
ModelFit fit_parameters(std::uint64_t parameters, const SettingRequest& request,
                        std::vector<std::string>& warnings);

}  // namespace weigh
