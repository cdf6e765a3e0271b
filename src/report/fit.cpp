#include "report/fit.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/units.h"
#include "model/census.h"
#include "recipe/recipe.h"
#include "report/json_output.h"

namespace weigh {
namespace {

constexpr std::uint64_t kDefaultContext = 8192;

std::optional<Device> requested_device(const FitRequest& request) {
  if (!request.gpu.empty()) return find_device(request.gpu);
  if (request.vram_bytes) return Device{"the given memory", *request.vram_bytes};
  return std::nullopt;
}

void add_envelope_options(FitReport& report) {
  constexpr auto kSixteenthsOfAByte = std::to_array<std::pair<std::string_view, std::uint64_t>>(
      {{"BF16", 32}, {"fp8", 16}, {"int4", 8}, {"Q4_K", 9}});
  for (const auto& [quant, sixteenths] : kSixteenthsOfAByte) {
    FitOption option{std::string(quant), static_cast<double>(sixteenths) / 2,
                     ceil_div(checked_mul(report.parameters, sixteenths), 16)};
    if (report.device) option.verdict = verdict_for(option.weights_bytes, report.device->memory_bytes);
    report.options.push_back(std::move(option));
  }
}

void add_model_options(const FitRequest& request, FitReport& report) {
  const Source source = open_source(request.source);
  const Architecture& architecture = source.model.architecture;
  report.source = source.label;
  report.revision = source.revision;
  report.parameters = take_census(source.model).parameters.backbone;
  report.warnings = source.warnings;
  const std::uint64_t limit = architecture.context == 0 ? UINT64_MAX : architecture.context;
  report.workload = {request.context_tokens.value_or(std::min(kDefaultContext, limit)), request.sequences};
  if (report.workload.context_tokens > limit) {
    report.warnings.push_back(fmt::format(
        "The model's limit is {} tokens. A longer context needs rope scaling.", format_exact(limit)));
  }
  const auto layout = std::make_shared<const Layout>(gguf_layout(source.model));
  for (const Target& target : all_targets()) {
    const Recipe recipe = make_recipe(layout, target);
    FitOption option{.quant = std::string(target.name), .weights_bytes = recipe.bytes()};
    option.bits_per_weight = 8.0 * static_cast<double>(recipe.bytes()) /
                             static_cast<double>(std::max<std::uint64_t>(recipe.values(), 1));
    plan_memory(option, architecture, report.workload, report.device);
    report.options.push_back(std::move(option));
  }
}

// The highest precision with headroom, else the lightest that fits at all. F32 adds nothing to 16 bits.
std::string recommend(const std::vector<FitOption>& options) {
  const FitOption* roomy = nullptr;
  const FitOption* tight = nullptr;
  for (const FitOption& option : options) {
    if (option.quant == "F32") continue;
    if (option.verdict == Verdict::kYes && (roomy == nullptr || option.weights_bytes > roomy->weights_bytes))
      roomy = &option;
    if (option.verdict == Verdict::kTight &&
        (tight == nullptr || option.weights_bytes < tight->weights_bytes))
      tight = &option;
  }
  return roomy != nullptr ? roomy->quant : tight != nullptr ? tight->quant : "";
}

Json::Value option_json(const FitOption& option) {
  Json::Value object;
  object["quant"] = option.quant;
  object["bits_per_weight"] = option.bits_per_weight;
  object["weights_bytes"] = json(option.weights_bytes);
  object["kv_bytes"] = json(option.kv_bytes);
  object["state_bytes"] = json(option.state_bytes);
  object["buffer_bytes"] = json(option.buffer_bytes);
  object["reserve_bytes"] = json(option.reserve_bytes);
  object["total_bytes"] = json(option.total_bytes());
  object["fits"] = option.verdict ? Json::Value(option.verdict != Verdict::kNo) : Json::Value();
  object["verdict"] = option.verdict ? json(verdict_name(*option.verdict)) : Json::Value();
  object["max_context"] = json(option.max_context);
  return object;
}

}  // namespace

FitReport fit(const FitRequest& request) {
  if (request.source.name.empty() != request.parameters.has_value()) {
    fail_usage(
        "give either a model or --params, as in `weigh fit qwen3-8b --gpu rtx4090` or `weigh fit --params "
        "27B`.");
  }
  FitReport report{.weights_only = request.parameters.has_value(), .device = requested_device(request)};
  if (report.weights_only) {
    report.parameters = *request.parameters;
    add_envelope_options(report);
  } else {
    add_model_options(request, report);
  }
  report.recommended = recommend(report.options);
  return report;
}

std::string to_json(const FitReport& report) {
  Json::Value root;
  root["source"] = text_or_null(report.source);
  root["revision"] = text_or_null(report.revision);
  root["parameters"] = json(report.parameters);
  root["weights_only"] = report.weights_only;
  root["device"] = Json::Value();
  if (report.device) {
    root["device"]["name"] = report.device->name;
    root["device"]["memory_bytes"] = json(report.device->memory_bytes);
  }
  root["context"] = report.weights_only ? Json::Value() : json(report.workload.context_tokens);
  root["sequences"] = json(report.workload.sequences);
  root["options"] = json_list(report.options, option_json);
  root["recommended"] = text_or_null(report.recommended);
  return finish_json(std::move(root), report.warnings);
}

}  // namespace weigh
