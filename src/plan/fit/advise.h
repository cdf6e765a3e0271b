// Completes a model's planned options with a recommendation, its commands and its warnings.
#pragma once

#include <string>
#include <vector>

#include "plan/fit/model_fit.h"

namespace weigh {

void advise(const Source& source, const SettingRequest& request, const Setting& setting, ModelFit& fit,
            std::vector<std::string>& warnings);

// Of a source that is a quantized folder.
Runtime runtime_of_folder(const Model& model);
// True for such a folder below eight bits, unless the model was trained so.
bool has_few_bits(const QuantWeights& weights);

// What holds of one of the options on any machine.
std::vector<std::string> warnings_of_quant(const Source& source, const ModelFit& fit,
                                           const QuantWeights& weights);

}  // namespace weigh
