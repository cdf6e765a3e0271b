// weigh fit: which quants of a model fit a card.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fit/plan.h"
#include "report/source.h"

namespace weigh {

struct FitRequest {
  // One of these two.
  SourceRequest source;
  std::optional<std::uint64_t> parameters;

  std::string gpu;
  std::optional<std::uint64_t> vram_bytes;
  std::optional<std::uint64_t> context_tokens;
  std::uint64_t sequences = 1;
};

struct FitReport {
  std::string source;  // empty when only a parameter count was given
  std::string revision;
  std::uint64_t parameters = 0;
  bool weights_only = false;
  std::optional<Device> device;
  Workload workload;
  std::vector<FitOption> options;  // from the most precise to the least
  std::string recommended;         // empty without a device, or when nothing fits
  std::vector<std::string> warnings;

  bool nothing_fits() const { return device && recommended.empty(); }
};

FitReport fit(const FitRequest& request);
std::string to_json(const FitReport& report);

}  // namespace weigh
