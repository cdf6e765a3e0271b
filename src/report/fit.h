// weigh fit: which quants of a model fit a card. weigh gpus: the cards.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fit/devices.h"
#include "fit/overhead.h"
#include "fit/plan.h"
#include "fit/workload.h"
#include "model/architecture.h"
#include "report/source.h"

namespace weigh {

// The machine and the work, as the user names them.
struct SettingRequest {
  std::string gpu;  // without this and vram_bytes, this machine
  std::optional<std::uint64_t> vram_bytes;
  std::optional<std::uint64_t> gpus;
  std::uint64_t ram_bytes = 0;
  std::optional<std::uint64_t> context_tokens;
  std::uint64_t sequences = 1;
  std::string runtime = "llama.cpp";
  std::string cache_type = "f16";
  std::uint64_t micro_batch = Workload().micro_batch;
  bool has_flash_attention = true;
  double utilization = Workload().utilization;
};

// Throws a usage Error for a request that contradicts itself.
Setting resolve_setting(const SettingRequest& request, const Architecture& architecture,
                        std::vector<std::string>& warnings);

struct FitRequest {
  // One of these two.
  SourceRequest source;
  std::optional<std::uint64_t> parameters;
  std::vector<std::string> rivals;  // more models, to compare with the first
  SettingRequest setting;
  bool lists_all = false;  // in the text; the JSON always has every quant, and the terms
  bool explains = false;
};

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

struct FitReport {
  FitRequest request;
  std::vector<ModelFit> models;
  std::optional<std::size_t> largest;  // of the models that fit in 4 to 8 bits
  std::vector<std::string> warnings;

  bool nothing_fits() const { return std::ranges::all_of(models, &ModelFit::nothing_fits); }
};

FitReport fit(const FitRequest& request);
std::string to_json(const FitReport& report);

struct GpusRequest {};
struct GpusReport {
  std::vector<Device> devices = all_devices();
  std::vector<std::string> warnings;
};
std::string to_json(const GpusReport& report);

}  // namespace weigh
