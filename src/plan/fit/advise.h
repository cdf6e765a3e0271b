// Completes a model's planned options with a recommendation, its commands and its warnings.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "plan/fit/model_fit.h"

namespace weigh {

void advise(const Source& source, const SettingRequest& request, const Setting& setting, ModelFit& fit,
            std::vector<std::string>& warnings);

// Of a source that is a quantized folder.
Runtime runtime_of_folder(const Model& model);

// How to make and run one of the options, whether it is the recommended one or not.
struct QuantSteps {
  std::vector<std::string> commands;
  std::vector<std::string> requirements;
  std::vector<std::string> warnings;
  std::set<Allowance> allowances;  // that the commands give
};
QuantSteps steps_for(const Source& source, const ModelFit& fit, const FitOption& option,
                     const Setting& setting);

}  // namespace weigh
