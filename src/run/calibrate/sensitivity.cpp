#include "run/calibrate/sensitivity.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "base/cache/store.h"
#include "base/core/dtype.h"
#include "base/core/monitor.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "read/model/roles.h"
#include "run/calibrate/calibration.h"
#include "run/calibrate/effort.h"
#include "run/calibrate/variants.h"
#include "run/runner/slicing.h"
#include "run/runner/texts.h"
#include "write/rounding/predicted_error.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

using Members = std::vector<const OutputTensor*>;

std::map<std::string, Members> group_tensors(const ProbedModel& subject, std::uint64_t bands) {
  const std::uint64_t layers = std::max<std::uint64_t>(subject.runnable.architecture.layers.size(), 1);
  std::map<std::string, Members> groups;
  for (const OutputTensor& tensor : subject.layout.tensors) {
    if (row_length(tensor.view.shape) % 32 != 0 || !can_vary(subject.model, tensor)) continue;
    const bool is_in_layer = tensor.layer != kNoLayer;
    groups[is_in_layer ? fmt::format("{} {}", tensor.name.substr(tensor.name.find('.', 4) + 1),
                                     tensor.layer * bands / layers)
                       : tensor.name]
        .push_back(&tensor);
  }
  return groups;
}

constexpr Encoding kProbeEncoding{DType::kQ4_0};

// A band's error is doubled, to lift it above the engine's own rounding. A table's is large as it is.
float gain_for(const OutputTensor& tensor) { return tensor.layer == kNoLayer ? 1 : 2; }

// A group's divergence, and then its local effect in each slice, if the model is run in slices.
fs::path probe_path(const Calibration& calibration, const std::string& group, const Effort& effort,
                    const ProbeText& text) {
  return calibration.folder / (make_key({group, effort.name, key_of(text.windows)}) + ".probe");
}

void run_missing_probes(const ProbedModel& subject, const std::map<std::string, Members>& groups,
                        const Calibration& calibration, const ProbeText& text,
                        const CalibrationOptions& options, const Monitor& monitor) {
  const FileLock lock = lock_entry(calibration.folder, monitor);
  std::vector<fs::path> missing;
  std::vector<Variant> variants;
  for (const auto& [name, members] : groups) {
    const fs::path path = probe_path(calibration, name, options.effort, text);
    if (open_entry(path)) continue;
    missing.push_back(path);
    Variant& variant = variants.emplace_back();
    for (const OutputTensor* tensor : members) variant[tensor] = {kProbeEncoding, gain_for(*tensor)};
  }
  if (missing.empty()) return;
  monitor.announce(Stage::kProbing,
                   fmt::format("measuring the sensitivity of {} groups of tensors", groups.size()));
  const std::vector<VariantOutcome> outcomes =
      measure_variants(subject, {variants, text, options.effort.local_tokens(), options.threads}, monitor);
  for (std::size_t i = 0; i < missing.size(); ++i) {
    EntryWriter entry(missing[i]);
    entry.append(engine::bytes_of(outcomes[i].divergence));
    entry.append(engine::bytes_of_all(std::span(outcomes[i].local_effects)));
    entry.commit();
  }
}

std::size_t slice_of(const OutputTensor& tensor, std::span<const LayerRange> slices) {
  return std::ranges::count_if(
      slices, [&](LayerRange slice) { return std::cmp_less_equal(slice.end, tensor.layer); });
}

}  // namespace

Sensitivities measure_sensitivities(const ProbedModel& subject, const Calibration& calibration,
                                    const CalibrationOptions& options, const Monitor& monitor) {
  const std::map<std::string, Members> groups = group_tensors(subject, options.effort.bands);
  const ProbeText text =
      probe_text(calibration, options.effort, ProbeUse::kSensitivity, subject.runnable.architecture);
  run_missing_probes(subject, groups, calibration, text, options, monitor);
  const std::vector<LayerRange> slices = plan_slices(subject.runnable.architecture);
  Sensitivities sensitivities;
  for (const auto& [name, members] : groups) {
    EntryReader probe(probe_path(calibration, name, options.effort, text));
    double divergence = 0;
    probe.read(std::span(&divergence, 1));
    // One more for the layers that are never run.
    std::vector<double> errors(slices.size() + 1);
    for (const OutputTensor* tensor : members) {
      throw_if_cancelled(monitor.cancel);
      errors[slice_of(*tensor, slices)] +=
          std::pow(gain_for(*tensor), 2) *
          predict_errors(subject.model, subject.importance, *tensor, {&kProbeEncoding, 1}).front();
    }
    std::vector<double> shares = errors;
    if (members.front()->layer != kNoLayer && !probe.is_at_end()) {
      probe.read(std::span(shares).first(slices.size()));
      shares.back() = 0;
    }
    const double total = std::accumulate(shares.begin(), shares.end(), 1e-30);
    for (const OutputTensor* tensor : members) {
      const std::size_t slice = slice_of(*tensor, slices);
      sensitivities[tensor->name] = divergence * shares[slice] / total / (errors[slice] + 1e-30);
    }
  }
  return sensitivities;
}

}  // namespace weigh
