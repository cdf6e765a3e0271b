#include "app/report/fit.h"

#include <tuple>

#include "base/core/error.h"
#include "base/core/text.h"
#include "plan/fit/model_fit.h"
#include "read/source/profiles.h"

namespace weigh {
namespace {

// Merged, an adapter takes what its base does.
Source open_model(const SourceRequest& request) {
  Source source = open_source(request);
  std::optional<Source> base = open_base_of(source, request.network);
  if (!base) return source;
  base->label = source.label;
  return *std::move(base);
}

// Those that fit well come first, then those that fit at all, and the larger before the smaller.
FitReport fit_profiles(const FitRequest& request) {
  FitReport report{request};
  const Setting setting = resolve_setting(request.setting, {}, report.warnings);
  const bool may_offload =
      setting.device.kind == MemoryKind::kCard && setting.workload.runtime == Runtime::kLlamaCpp;
  const bool is_own_card = may_offload && request.setting.gpu.empty() && !request.setting.vram_bytes;
  for (const Profile& profile : all_profiles()) {
    const Source source = open_profile(profile);
    SettingRequest own = request.setting;
    if (own.context_tokens)
      own.context_tokens = std::min(*own.context_tokens, source.model.architecture.context);
    if (is_own_card && own.ram_bytes == 0) own.ram_bytes = system_memory_bytes();
    std::vector<std::string> unshown_warnings;
    ModelFit fit = fit_model(source, own, unshown_warnings);
    if (!fit.choice && may_offload && own.ram_bytes == 0) {
      own.ram_bytes = kLikelyRamBytes;
      fit = fit_model(source, own, unshown_warnings);
    }
    // Of two that are alike, the later is the newer.
    report.models.insert(report.models.begin(), std::move(fit));
  }
  std::ranges::stable_sort(report.models, std::greater(), [](const ModelFit& model) {
    return std::tuple(model.choice && model.choice->fits_well(), model.choice.has_value(), model.parameters);
  });
  if (const std::optional<Choice>& first = report.models.front().choice; first && first->fits_well())
    report.largest = 0;
  return report;
}

}  // namespace

FitReport fit(const FitRequest& request) {
  if (request.lists_profiles() && request.rivals.empty()) return fit_profiles(request);
  if (request.source.name.empty() != request.parameters.has_value())
    fail_usage(
        "give a model or --params, not both, as in `weigh fit qwen3-8b --gpu rtx4090` or `weigh fit --params "
        "27B`.");
  FitReport report{request};
  if (request.parameters) {
    report.models.push_back(fit_parameters(*request.parameters, request.setting, report.warnings));
  } else {
    const Source source = open_model(request.source);
    report.models.push_back(fit_model(source, request.setting, report.warnings));
    if (request.rivals.empty())
      add_ready_made(source, request.setting, request.source.network, report.models.front());
  }
  for (const std::string& rival : request.rivals)
    report.models.push_back(
        fit_model(open_model({rival, "", request.source.network}), request.setting, report.warnings));
  for (std::size_t i = 0; i < report.models.size(); ++i) {
    const ModelFit& model = report.models[i];
    if (model.best_from_4_to_8_bits() != nullptr &&
        (!report.largest || model.parameters > report.models[*report.largest].parameters))
      report.largest = i;
  }
  remove_repeats(report.warnings);
  return report;
}

}  // namespace weigh
