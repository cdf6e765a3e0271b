#include "fit/model_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "core/sizes.h"
#include "core/units.h"
#include "families/common/interpret.h"
#include "fit/advice.h"
#include "fit/commands.h"
#include "fit/quants.h"
#include "formats/read_checkpoint.h"
#include "model/census.h"

namespace weigh {
namespace {

// Each header would cost megabytes from the Hub, so there the sibling's file size scales the one that was
// read.
QuantWeights sibling_weights(const Source& source, const QuantWeights& known, const WeightSet& set) {
  const Checkpoint& checkpoint = source.model.checkpoint;
  if (!checkpoint.files.front().source->is_remote() || set.file_bytes == 0)
    return stored_weights(interpret(read_checkpoint(*source.files, set.path)));
  QuantWeights weights = known;
  weights.bytes = set.file_bytes - std::min(set.file_bytes, checkpoint.files.front().data_offset);
  const auto scale = [&](std::uint64_t& bytes) {
    bytes = static_cast<std::uint64_t>(static_cast<double>(bytes) * static_cast<double>(weights.bytes) /
                                       static_cast<double>(known.bytes));
  };
  std::ranges::for_each(weights.layer_bytes, scale);
  std::ranges::for_each(weights.expert_bytes, scale);
  scale(weights.lookup_bytes);
  scale(weights.idle_bytes);
  weights.types.clear();
  return weights;
}

std::vector<QuantWeights> stored_ggufs(const Source& source) {
  const Checkpoint& checkpoint = source.model.checkpoint;
  std::vector<QuantWeights> quants = {stored_weights(source.model)};
  quants.front().path = checkpoint.files.front().source->name();
  for (const WeightSet& set : source.is_picked ? std::vector<WeightSet>() : checkpoint.other_sets) {
    if (!set.path.ends_with(".gguf") || set.is_companion) continue;
    quants.front().quant = checkpoint.set.name;
    quants.push_back(sibling_weights(source, quants.front(), set));
    quants.back().quant = set.name;
    quants.back().path = source.files->name() + "/" + set.path;
  }
  std::ranges::stable_sort(quants, std::greater(), &QuantWeights::bytes);
  return quants;
}

std::vector<QuantWeights> quants_of(const Source& source, const Workload& workload, ModelFit& fit,
                                    std::vector<std::string>& warnings) {
  const Model& model = source.model;
  const Runtime runtime = workload.runtime;
  std::vector<QuantWeights> quants;
  if (model.checkpoint.format == Format::kGguf) {
    quants = stored_ggufs(source);
    if (runtime != Runtime::kLlamaCpp)
      warnings.push_back(
          fmt::format("{} is a GGUF, which is llama.cpp's format. For {}, name the original model.",
                      source.label, runtime_name(runtime)));
    if (quants.size() > 1 || is_quantized(model)) return quants;
    quants.clear();
  } else if (is_quantized(model)) {
    QuantWeights& stored = quants.emplace_back(stored_weights(model));
    const Runtime own = model.config.form.by_mlx ? Runtime::kMlx : Runtime::kVllm;
    stored.path = source.label;
    stored.is_runnable = runtime == own;
    if (runtime != own)
      warnings.push_back(fmt::format(
          "{} is quantized already, in a form that {} does not load. Add --runtime {} to run it as it is.",
          source.label, runtime_name(runtime), runtime_name(own)));
  }
  PossibleQuants possible = possible_quants(model, runtime, workload.keeps_mtp);
  std::ranges::move(possible.quants, std::back_inserter(quants));
  fit.is_estimate = !possible.why_estimated.empty();
  if (fit.is_estimate)
    warnings.push_back(
        fmt::format("The sizes are an estimate from the weights' roles: {}.", possible.why_estimated));
  return quants;
}

void explain(const FitOption& option, const Architecture& architecture, ModelFit& fit) {
  fit.explained = option.weights.quant;
  for (const NamedTally& type : option.weights.types) {
    const double bits = 8.0 * static_cast<double>(type.tally.bytes) /
                        static_cast<double>(std::max<std::uint64_t>(type.tally.parameters, 1));
    fit.terms.push_back({"weights in " + type.name,
                         fmt::format("{} values x {:.5g} bits", format_exact(type.tally.parameters), bits),
                         type.tally.bytes});
  }
  if (fit.terms.empty())
    fit.terms.push_back({"weights", "the file's size less its header", option.weights.bytes});
  const Overhead whole = overhead_of(architecture, fit.setting->workload, fit.setting->device, &fit.terms);
  if (option.offload)
    fit.terms.push_back({"copies for offload", "the largest layer's part on the host / 2",
                         option.overhead.gpu_buffer_bytes - whole.gpu_buffer_bytes});
}

void advise(const Source& source, ModelFit& fit, std::vector<std::string>& warnings) {
  const Architecture& architecture = source.model.architecture;
  const QuantWeights& first = fit.options.front().weights;
  // More bits than the source has would gain nothing, and neither would F32.
  const Recommendation best = recommend(fit.options, first.is_stored ? first.bits_per_weight() + 0.6 : 17);
  fit.assumptions = assumptions_of(architecture, *fit.setting);
  fit.remedies = remedies(fit.options, architecture, *fit.setting);
  explain(best.option != nullptr ? *best.option : fit.options.back(), architecture, fit);
  if (best.option == nullptr) return;
  fit.recommended = best.option->weights.quant;
  fit.reason = best.reason;
  if (const std::string& obstacle = best.option->weights.obstacle; obstacle.empty()) {
    fit.commands = commands_for(source, *best.option, *fit.setting, fit.is_estimate);
  } else {
    warnings.push_back(
        fmt::format("weigh cannot write {} for this model: {}. Use the runtime's own converter.",
                    fit.recommended, obstacle));
  }
  if (best.option->weights.bits_per_weight() < 4)
    warnings.push_back(
        fmt::format("{} is below 4 bits, where quality falls fast. Measure it first with `weigh eval`.",
                    fit.recommended));
  if (fit.recommended == "fp8" && !fit.setting->device.has_fp8)
    warnings.push_back(
        fmt::format("{} is not known to compute in FP8. Without it, fp8 saves memory but no time.",
                    fit.setting->device.name));
}

}  // namespace

bool ModelFit::nothing_fits() const {
  return std::ranges::all_of(options, [](const FitOption& option) { return option.verdict == Verdict::kNo; });
}

const FitOption* ModelFit::best_from_4_to_8_bits() const {
  const auto found = std::ranges::find_if(options, [](const FitOption& option) {
    const double bits = option.weights.bits_per_weight();
    return option.fits() && option.weights.is_common && option.weights.is_runnable && bits >= 4 && bits < 10;
  });
  return found == options.end() ? nullptr : &*found;
}

ModelFit fit_model(const Source& source, const SettingRequest& request, std::vector<std::string>& warnings) {
  const Architecture& architecture = source.model.architecture;
  warnings.insert(warnings.end(), source.warnings.begin(), source.warnings.end());
  const std::string obstacle = obstacle_to_planning(architecture);
  ModelFit fit{source.label, source.revision, take_census(source.model).parameters.backbone,
               !obstacle.empty()};
  fit.setting = setting_for(source, request, warnings);
  for (QuantWeights& weights : quants_of(source, fit.setting->workload, fit, warnings)) {
    fit.options.push_back(fit.weights_only ? FitOption{std::move(weights)}
                                           : plan_option(std::move(weights), architecture, *fit.setting));
    if (fit.weights_only &&
        fit.options.back().weights.bytes > fit.setting->usable_bytes() + request.ram_bytes)
      fit.options.back().verdict = Verdict::kNo;
  }
  if (fit.weights_only) {
    warnings.push_back(fmt::format(
        "No estimate of the cache and buffers is possible for {}: {}. Only the weights are sized.",
        source.label, obstacle));
  } else {
    advise(source, fit, warnings);
  }
  return fit;
}

ModelFit fit_parameters(std::uint64_t parameters, const SettingRequest& request,
                        std::vector<std::string>& warnings) {
  constexpr auto kSixteenthsOfAByte = std::to_array<std::pair<std::string_view, std::uint64_t>>(
      {{"BF16", 32}, {"fp8", 16}, {"Q4_K", 9}, {"int4", 8}});
  ModelFit fit{.parameters = parameters, .weights_only = true};
  if (!request.gpu.empty() || request.vram_bytes) fit.setting = resolve_setting(request, {}, warnings);
  for (const auto& [quant, sixteenths] : kSixteenthsOfAByte) {
    FitOption option{{.quant = std::string(quant),
                      .bytes = ceil_div(checked_mul(fit.parameters, sixteenths), 16),
                      .values = fit.parameters}};
    if (fit.setting) option.verdict = verdict_for(option.weights.bytes, fit.setting->usable_bytes());
    fit.options.push_back(std::move(option));
  }
  if (const FitOption* best = recommend(fit.options, 16).option) fit.recommended = best->weights.quant;
  if (const QuantWeights& lightest = fit.options.back().weights; fit.nothing_fits())
    fit.remedies = {
        fmt::format("More memory: {} needs over {}.", lightest.quant, format_binary_bytes(lightest.bytes))};
  fit.assumptions = {"Weights only: the cache and buffers come on top. Name a model to count them too."};
  return fit;
}

}  // namespace weigh
