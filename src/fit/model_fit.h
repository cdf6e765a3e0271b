// Plans every quant of one model, and recommends one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fit/choice.h"
#include "fit/overhead.h"
#include "fit/plan.h"
#include "fit/ready_made.h"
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
  // The recommended quant as the commands run it. `options` always have the setting that was asked for.
  std::optional<Choice> choice;
  std::optional<Choice> runner_up;
  std::vector<std::string> requirements;  // of the commands
  std::vector<ReadyMade> ready_made;
  std::vector<std::string> source_warnings;  // those of the warnings that hold on any machine

  bool nothing_fits() const;
  // The most precise option of 4 to 8 bits that fits; null if there is none.
  const FitOption* best_from_4_to_8_bits() const;
};

ModelFit fit_model(const Source& source, const SettingRequest& request, std::vector<std::string>& warnings);

// Asks the Hub for quants that exist already.
void add_ready_made(const Source& source, const SettingRequest& request, const NetworkHooks& network,
                    ModelFit& fit);

// Weights only, for a model of which nothing but the size is known.
ModelFit fit_parameters(std::uint64_t parameters, const SettingRequest& request,
                        std::vector<std::string>& warnings);

}  // namespace weigh
