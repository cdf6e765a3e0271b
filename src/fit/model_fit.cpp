#include "fit/model_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "core/sizes.h"
#include "core/text.h"
#include "core/units.h"
#include "families/common/interpret.h"
#include "fit/advice.h"
#include "fit/commands.h"
#include "fit/quants.h"
#include "formats/read_checkpoint.h"
#include "model/census.h"
#include "recipe/card_keys.h"
#include "source/profiles.h"

namespace weigh {
namespace {

// Each header would cost megabytes from the Hub, so there the sibling's file size scales the one that was
// read.
QuantWeights sibling_weights(const Source& source, const QuantWeights& known, const WeightSet& set) {
  const Checkpoint& checkpoint = source.model.checkpoint;
  if (!checkpoint.files.front().source->is_remote() || set.file_bytes == 0)
    return stored_weights(interpret(read_checkpoint(*source.files, set.path)));
  return scaled_weights(known,
                        set.file_bytes - std::min(set.file_bytes, checkpoint.files.front().data_offset));
}

std::vector<QuantWeights> stored_ggufs(const Source& source, Launcher launcher) {
  const Checkpoint& checkpoint = source.model.checkpoint;
  std::vector<QuantWeights> quants = {stored_weights(source.model)};
  const auto loads = [&](const WeightSet& set) {
    return launcher != Launcher::kOllama || set.file_count <= 1;
  };
  quants.front().path = checkpoint.files.front().source->name();
  quants.front().is_runnable = loads(checkpoint.set);
  for (const WeightSet& set : source.is_picked ? std::vector<WeightSet>() : checkpoint.other_sets) {
    if (!set.path.ends_with(".gguf") || set.is_companion) continue;
    quants.front().quant = checkpoint.set.name;
    quants.push_back(sibling_weights(source, quants.front(), set));
    quants.back().quant = set.name;
    quants.back().path = source.files->name() + "/" + set.path;
    quants.back().is_native =
        source.model.architecture.traits.is_released_in_mxfp4 && contains(set.name, "MXFP4");
    quants.back().is_runnable = loads(set);
  }
  std::ranges::stable_sort(quants, std::greater(), &QuantWeights::bytes);
  return quants;
}

Runtime runtime_of_folder(const Model& model) {
  return model.config.form.by_mlx ? Runtime::kMlx : Runtime::kVllm;
}

// A profile's figures do not tell that its repository holds it quantized.
void add_release(const Source& source, Runtime runtime, std::vector<QuantWeights>& quants) {
  const std::string_view form = find_profile(source.label)->released_as;
  const auto planned = std::ranges::find(quants, form, &QuantWeights::quant);
  if (runtime == Runtime::kLlamaCpp || (form != "MXFP4" && planned == quants.end())) return;
  QuantWeights released = form == "MXFP4" ? mxfp4_weights(source.model) : *planned;
  released.is_stored = released.is_common = true;
  released.is_native = form == "MXFP4";
  released.is_written = false;
  released.obstacle.clear();
  if (planned != quants.end()) quants.erase(planned);
  quants.insert(quants.begin(), std::move(released));
}

std::vector<QuantWeights> quants_of(const Source& source, const Workload& workload, ModelFit& fit,
                                    std::vector<std::string>& warnings) {
  const Model& model = source.model;
  const Runtime runtime = workload.runtime;
  std::vector<QuantWeights> quants;
  if (model.checkpoint.format == Format::kGguf) {
    quants = stored_ggufs(source, workload.launcher);
    if (std::ranges::count(quants, false, &QuantWeights::is_runnable) > 0)
      warnings.emplace_back(
          "Ollama does not load a GGUF that is split into several files. `llama-gguf-split --merge` joins "
          "them.");
    if (runtime != Runtime::kLlamaCpp)
      warnings.push_back(
          fmt::format("{} is a GGUF, which is llama.cpp's format. For {}, name the original model.",
                      source.label, runtime_name(runtime)));
    if (quants.size() > 1 || is_quantized(model)) return quants;
    quants.clear();
  } else if (is_quantized(model)) {
    QuantWeights& stored = quants.emplace_back(stored_weights(model));
    const Runtime own = runtime_of_folder(model);
    stored.path = source.label;
    stored.is_runnable = runtime == own || (runtime == Runtime::kMlx && stored.is_native);
    // Its experts go into a GGUF unchanged.
    if (!stored.is_runnable && !stored.is_native)
      warnings.push_back(fmt::format(
          "{} is quantized already, in a form that {} does not load. Add --runtime {} to run it as it is.",
          source.label, runtime_name(runtime), runtime_name(own)));
  }
  PossibleQuants possible = possible_quants(model, runtime, workload.keeps_mtp);
  std::ranges::move(possible.quants, std::back_inserter(quants));
  if (!source.files) add_release(source, runtime, quants);
  fit.is_estimate = !possible.why_estimated.empty();
  if (fit.is_estimate)
    warnings.push_back(
        fmt::format("The sizes are an estimate from the weights' roles: {}.", possible.why_estimated));
  return quants;
}

void explain(const FitOption& option, const Architecture& architecture, Setting setting, ModelFit& fit) {
  setting.workload.tensor_cards = option.tensor_cards;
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
  const Overhead whole = overhead_of(architecture, setting.workload, setting.device, &fit.terms);
  if (option.offload)
    fit.terms.push_back({"copies for offload", "the largest layer's part on the host / 2",
                         option.overhead.gpu_buffer_bytes - whole.gpu_buffer_bytes});
}

Latitude latitude_of(const SettingRequest& request, const Setting& setting) {
  constexpr std::uint64_t kLikelyRamBytes = 32 * kGiB;
  const Workload& workload = setting.workload;
  if (workload.runtime != Runtime::kLlamaCpp || workload.use != ModelUse::kGenerate) return {};
  const bool may_offload = setting.device.kind == MemoryKind::kCard && setting.ram_bytes == 0;
  return {!request.names_cache_type && workload.cache.name() == "f16" && workload.has_flash_attention &&
              workload.launcher == Launcher::kNone,
          !may_offload                                 ? 0
          : request.gpu.empty() && !request.vram_bytes ? system_memory_bytes()
                                                       : kLikelyRamBytes};
}

bool has_few_bits(const QuantWeights& weights) {
  return weights.scheme != Scheme::kPlain && weights.scheme != Scheme::kScaled && !weights.is_native;
}

// A folder that is quantized already runs best as it is, so its own runtime comes first unless another was
// named.
void prefer_own_runtime(const Source& source, SettingRequest request, const ModelFit& fit,
                        std::vector<Choice>& choices) {
  QuantWeights stored = fit.options.front().weights;
  const Runtime own = runtime_of_folder(source.model);
  const Device& device = fit.setting->device;
  if (request.names_runtime || request.runtime != SettingRequest().runtime || request.names_cache_type ||
      stored.is_runnable || !has_few_bits(stored) ||
      (own == Runtime::kMlx ? !device.is_mac() : device.kind != MemoryKind::kCard))
    return;
  request.runtime = runtime_name(own);
  request.cache_type = "f16";
  request.ram_bytes = 0;
  stored.is_runnable = true;
  std::vector<std::string> repeated_warnings;
  const FitOption option{std::move(stored)};
  for (Choice& choice : ranked_choices({&option, 1}, source.model.architecture,
                                       setting_for(source, request, repeated_warnings)))
    choices.insert(choices.begin(), std::move(choice));
}

void warn_of_choice(const Source& source, const ModelFit& fit, const Choice& choice,
                    std::vector<std::string>& warnings) {
  const QuantWeights& weights = choice.option.weights;
  const std::string asked_cache = fit.setting->workload.cache.name();
  const std::string cache = choice.setting.workload.cache.name();
  if (cache != asked_cache && asked_cache != "f16" && choice.setting.workload.runtime == Runtime::kLlamaCpp)
    warnings.push_back(fmt::format(
        "The commands use a {} cache, the nearest to {} that runs at full speed here.", cache, asked_cache));
  if (!weights.is_stored && has_few_bits(fit.options.front().weights)) {
    const std::vector<std::string> bases = card_of(source, warnings).base_models;
    warnings.push_back(
        fmt::format("Making {} from this quant adds to its loss. Start from the 16-bit original{}.",
                    weights.quant, bases.size() == 1 ? ", which its card gives as " + bases.front() : ""));
  }
  if (weights.bits_per_weight() < 4 && !weights.is_native)
    warnings.push_back(fmt::format(
        "{} is below 4 bits, where quality falls fast. Measure it first with `weigh eval`.", weights.quant));
  if (weights.quant == "fp8" && !choice.setting.device.has_fp8)
    warnings.push_back(
        fmt::format("{} is not known to compute in FP8. Without it, fp8 saves memory but no time.",
                    choice.setting.device.name));
}

void advise(const Source& source, const SettingRequest& request, const Setting& setting, ModelFit& fit,
            std::vector<std::string>& warnings) {
  const Architecture& architecture = source.model.architecture;
  fit.assumptions = assumptions_of(architecture, setting);
  fit.remedies = remedies(fit.options, architecture, setting);
  std::vector<Choice> choices;
  if (!fit.nothing_fits())
    choices = ranked_choices(fit.options, architecture, setting, latitude_of(request, setting));
  if (!fit.nothing_fits()) prefer_own_runtime(source, request, fit, choices);
  if (const std::uint32_t tenths = setting.device.capability;
      setting.workload.runtime == Runtime::kVllm && tenths > 0 && tenths < 75)
    warnings.push_back(
        fmt::format("vLLM needs compute capability 7.5, and {} has {}.{}. Choose --runtime llama.cpp.",
                    setting.device.name, tenths / 10, tenths % 10));
  const auto row = choices.empty()
                       ? fit.options.end() - 1
                       : std::ranges::find(fit.options, choices.front().option.weights.quant,
                                           [](const FitOption& option) { return option.weights.quant; });
  explain(*row, architecture, setting, fit);
  if (choices.empty()) return;
  const Choice& best = fit.choice.emplace(choices.front());
  if (choices.size() > 1) fit.runner_up = choices[1];
  // Whoever lacks the system memory that was assumed needs the best that does without.
  if (best.setting.ram_bytes > setting.ram_bytes) {
    const std::vector<Choice> alone = ranked_choices(fit.options, architecture, setting,
                                                     {latitude_of(request, setting).may_quantize_cache});
    if (!alone.empty()) fit.runner_up = alone.front();
  }
  // Another quant of a quant is no second best.
  const QuantWeights& chosen = best.option.weights;
  if (fit.runner_up && (chosen.is_native || chosen.is_stored) && !fit.runner_up->option.weights.is_stored &&
      best.setting.workload.runtime == setting.workload.runtime)
    fit.runner_up.reset();
  fit.recommended = chosen.quant;
  fit.reason = reason_for(choices, setting);
  if (const std::string& obstacle = best.option.weights.obstacle; obstacle.empty()) {
    fit.commands = commands_for(source, best.option, best.setting, fit.is_estimate);
    fit.requirements = requirements_of(best.option, architecture, best.setting, is_gguf(source.model));
  } else {
    warnings.push_back(
        fmt::format("weigh cannot write {} for this model: {}. Use the runtime's own converter.",
                    fit.recommended, obstacle));
  }
  warn_of_choice(source, fit, best, warnings);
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
    advise(source, request, *fit.setting, fit, warnings);
  }
  return fit;
}

void add_ready_made(const Source& source, const SettingRequest& request, const NetworkHooks& network,
                    ModelFit& fit) {
  if (!fit.choice || !fit.setting || fit.choice->option.weights.is_stored) return;
  fit.ready_made =
      find_ready_made(source, fit.options, *fit.setting, latitude_of(request, *fit.setting), network);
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
  // Sixteen bits gain nothing visible over eight.
  const auto best =
      std::ranges::find(fit.options.begin() + 1, fit.options.end(), Verdict::kYes, &FitOption::verdict);
  if (fit.options.back().fits())
    fit.recommended = (best != fit.options.end() ? *best : fit.options.back()).weights.quant;
  if (const QuantWeights& lightest = fit.options.back().weights; fit.nothing_fits())
    fit.remedies = {
        fmt::format("More memory: {} needs over {}.", lightest.quant, format_binary_bytes(lightest.bytes))};
  fit.assumptions = {"Weights only: the cache and buffers come on top. Name a model to count them too."};
  return fit;
}

}  // namespace weigh
