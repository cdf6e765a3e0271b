// Plans every quant of one model, and recommends one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fit/overhead.h"
#include "fit/plan.h"
#include "fit/setting.h"
#include "source/source.h"

namespace weigh {

struct ModelFit {
  std::string source;  // empty when only a parameter count was given
  std::string revision;
  std::uint64_t parameters = 0;
  bool weights_only = false;
  bool is_estimate = false;
  std::optional<Setting> setting;
  std::vector<FitOption> options;  // from the most precise to the least
  std::string recommended;         // empty when nothing is known to fit
  std::string reason;
  std::vector<std::string> commands;
  std::vector<std::string> remedies;
  std::vector<std::string> assumptions;
  std::string explained;  // the quant that `terms` add up to
  std::vector<Term> terms;

  bool nothing_fits() const;
  // The most precise option of 4 to 8 bits that fits; null if there is none.
  const FitOption* best_from_4_to_8_bits() const;
};

ModelFit fit_model(const Source& source, const SettingRequest& request, std::vector<std::string>& warnings);

// Weights only, for a model of which nothing but the size is known.
ModelFit fit_parameters(std::uint64_t parameters, const SettingRequest& request,
                        std::vector<std::string>& warnings);

}  // namespace weigh
