// The part of `weigh fit --json` that the page shows, and with each common quant the steps to run it.

#include <algorithm>
#include <array>

#include "app/page/view_parts.h"
#include "app/report/json_output.h"
#include "base/core/text.h"
#include "plan/fit/advise.h"
#include "plan/fit/commands.h"

namespace weigh {
namespace {

constexpr std::array kShownFields = {
    "quant",   "is_stored",   "bits_per_weight", "weights_bytes", "device_bytes", "host_bytes", "verdict",
    "offload", "typical_kld", "runtime",         "kv_type",       "context",      "ram_bytes"};
// Left out for a quant that does not fit.
constexpr std::array kRunningFields = {"max_context",
                                       "max_requests",
                                       "tokens_per_second",
                                       "tokens_per_second_at_context",
                                       "prompt_tokens_per_second",
                                       "seconds_to_first_token",
                                       "speed_is_corrected"};
constexpr std::array kServingFields = {"total_tokens_per_second", "total_tokens_per_second_at_context"};

// Five digits are more than any estimate has.
Json::Value shortened(const Json::Value& value) {
  return value.type() == Json::realValue
             ? Json::Value(parse_real(fmt::format("{:.5g}", value.asDouble())).value_or(0))
             : value;
}

// `whole` is the option as fit prints it.
Json::Value plan_json(const Source& source, const ModelFit& fit, const FitOption& option,
                      const Setting& setting, const Json::Value& whole) {
  Json::Value object;
  // A page has thousands of these, so what is null, false or empty is left out.
  const auto add = [&](const char* name, const Json::Value& value) {
    if (!value.empty() && value != false) object[name] = shortened(value);
  };
  for (const char* name : kShownFields) add(name, whole[name]);
  if (option.fits()) {
    for (const char* name : kRunningFields) add(name, whole[name]);
    for (const char* name : kServingFields)
      add(name, setting.workload.sequences > 1 ? whole[name] : Json::Value());
  }
  if (option.overhead.projector_bytes > 0) add("projector_bytes", whole["projector_bytes"]);
  const QuantWeights& weights = option.weights;
  const Overhead& overhead = option.overhead;
  const Runtime runtime = setting.workload.runtime;
  object["quant"] = printable(weights.quant);
  object["cache_bytes"] = json(overhead.kv_bytes + overhead.state_bytes - option.host_cache_bytes);
  object["rest_bytes"] = json(overhead.buffer_bytes + overhead.reserve_bytes());
  add("can_write", weights.is_written && weights.obstacle.empty() &&
                       place_of(source, weights, runtime).is_to_write &&
                       !(fit.is_estimate && runtime == Runtime::kLlamaCpp));
  if (object.isMember("can_write")) add("left_out", json(left_out(source, setting.workload)));
  const QuantSteps steps = steps_for(source, fit, option, setting);
  std::vector<std::string> allowances;
  allowances.reserve(steps.allowances.size());
  for (const Allowance allowance : steps.allowances) allowances.emplace_back(allowance_name(allowance));
  add("allow", json(allowances));
  add("commands", json_list(steps.commands, printable));
  add("requirements", json_list(steps.requirements, printable));
  add("warnings", json_list(steps.warnings, printable));
  return object;
}

void add_cheaper_ways(const ModelFit& fit, Json::Value& answer) {
  std::vector<ReadyMade> quants = fit.ready_made;
  if (quants.empty() && fit.usual_quant) quants = {*fit.usual_quant};
  for (const ReadyMade& made : quants) {
    Json::Value& row = answer["ready_made"].append(Json::objectValue);
    row["repository"] = printable(made.repository);
    row["quant"] = printable(made.choice.option.weights.quant);
    row["bytes"] = json(made.choice.bytes_with_projector());
    const Json::Value whole = choice_json(made.choice);
    for (const char* name : {"kv_type", "context", "offload", "host_bytes"}) row[name] = whole[name];
    row["commands"] = json_list(made.commands, printable);
  }
  if (!fit.ollama_name.empty()) answer["ollama_name"] = fit.ollama_name;
  if (fit.download_bytes > 0) answer["download_bytes"] = json(fit.download_bytes);
}

Json::Value answer_json(const Source& source, const FitAnswer& answer) {
  const ModelFit& fit = answer.fit;
  Json::Value object;
  object["setting"] = setting_json(answer.setting);
  if (!fit.setting) {
    object["error"] = printable(answer.error);
    return object;
  }
  const Setting setting = with_runnable_cache(*fit.setting, source.model.architecture);
  object["device"]["usable_bytes"] = json(setting.usable_bytes());
  if (setting.device.kind == MemoryKind::kSystem) object["device"]["cpu"] = true;
  object["context"] = json(setting.workload.context_tokens);
  object["kv_type"] = setting.workload.cache.name();
  object["options"] = Json::arrayValue;
  for (const FitOption& option : fit.options) {
    if (option.weights.is_common && option.weights.is_runnable)
      object["options"].append(plan_json(source, fit, option, setting, option_json(option)));
  }
  if (fit.choice) {
    object["recommendation"] =
        plan_json(source, fit, fit.choice->option, fit.choice->setting, choice_json(*fit.choice));
    object["reason"] = fit.reason;
    add_cheaper_ways(fit, object);
  }
  if (const std::optional<Choice>& second = fit.runner_up) {
    const Json::Value plan = plan_json(source, fit, second->option, second->setting, choice_json(*second));
    // Its row says the rest, unless the advice has changed how it runs.
    const auto is_alike = [&](const Json::Value& row) {
      return row["device_bytes"] == plan["device_bytes"] && row["commands"] == plan["commands"];
    };
    if (std::none_of(object["options"].begin(), object["options"].end(), is_alike))
      object["runner_up"] = plan;
    object["runner_up"]["quant"] = plan["quant"];
  }
  object["remedies"] = json_list(fit.remedies, printable);
  object["warnings"] = json_list(answer.warnings, printable);
  return object;
}

// For the page's menu: powers of two, and the model's limit.
std::vector<std::uint64_t> offered_contexts(const Architecture& architecture) {
  constexpr std::uint64_t kShortest = 2048;
  const std::uint64_t limit = architecture.context == 0 ? kMiB : std::min(architecture.context, kMiB);
  std::vector<std::uint64_t> contexts;
  for (std::uint64_t tokens = kShortest; tokens < limit; tokens *= 2) contexts.push_back(tokens);
  contexts.push_back(limit);
  return contexts;
}

}  // namespace

Json::Value setting_json(const SettingOptions& options) {
  Json::Value object(Json::objectValue);
  for (const auto& [name, value] : options) object[name] = value;
  return object;
}

Json::Value answers_json(const ViewedModel& viewed) {
  const Source& source = viewed.planned();
  const std::string& revision = viewed.contents.request.source.revision;
  Json::Value object;
  object["obstacle"] = text_or_null(printable(viewed.fit_obstacle));
  object["command"] = printable("weigh fit " + shell_quote(viewed.address) +
                                (revision.empty() ? "" : " --revision " + shell_quote(revision)));
  object["contexts"] = json(offered_contexts(source.model.architecture));
  object["answers"] =
      json_list(viewed.answers, [&](const FitAnswer& answer) { return answer_json(source, answer); });
  return object;
}

}  // namespace weigh
