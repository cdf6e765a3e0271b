// A model's terms for fit's rule: all that no machine's memory changes.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "app/page/view_parts.h"
#include "app/report/json_output.h"
#include "base/core/text.h"
#include "plan/fit/advise.h"
#include "plan/fit/commands.h"
#include "plan/fit/model_fit.h"
#include "plan/fit/serving.h"
#include "plan/fit/vllm_split.h"

namespace weigh {
namespace {

// The page fills in a blank. No name can hold one, since names are made printable.
std::string blank(std::string_view name) { return fmt::format("\x01{}\x01", name); }

// A context that stands out in a command.
constexpr std::uint64_t kMarkedContext = 918'273'645;

// Each figure, and the layers that have it.
Json::Value by_layer_json(const std::vector<std::uint64_t>& figures) {
  std::map<std::uint64_t, std::vector<std::uint32_t>> layers;
  for (std::uint32_t layer = 0; layer < figures.size(); ++layer) layers[figures[layer]].push_back(layer);
  Json::Value list(Json::arrayValue);
  for (const auto& [figure, indices] : layers) {
    Json::Value& pair = list.append(Json::arrayValue);
    pair.append(json(figure));
    pair.append(runs_json(runs_of(indices)));
  }
  return list;
}

class PlanTerms {
 public:
  explicit PlanTerms(const Source& source) : source_(source), architecture_(source.model.architecture) {}

  Json::Value of_runtime(const ModelFit& fit) {
    const Setting setting = fit.setting.value_or(Setting());
    const Workload& workload = setting.workload;
    const QuantWeights& first = fit.options.front().weights;
    tables_.clear();
    Json::Value object;
    object["name"] = json(runtime_name(workload.runtime, workload.launcher));
    object["is_own"] = first.is_stored && first.is_runnable && has_few_bits(first);
    object["generates"] = workload.use == ModelUse::kGenerate;
    object["projector_bytes"] = json(workload.projector.bytes + workload.projector.buffer_bytes);
    object["left_out"] = json(left_out(source_, workload));
    object["warnings"] = json_list(fit.source_warnings, printable);
    object["quants"] = Json::arrayValue;
    const std::vector<Merit> merits = merits_of(fit.options, workload.runtime);
    for (std::size_t i = 0; i < merits.size(); ++i) {
      const QuantWeights& weights = fit.options[i].weights;
      if (weights.is_common && weights.is_runnable)
        object["quants"].append(of_quant(fit, setting, weights, merits[i]));
    }
    return object;
  }

  Json::Value shared() const {
    Json::Value list(Json::arrayValue);
    for (const auto& [value, index] : shared_) list[index] = value;
    return list;
  }

 private:
  // Whatever repeats is said once, and then stands as its index.
  Json::ArrayIndex share(Json::Value value) {
    return shared_.emplace(std::move(value), shared_.size()).first->second;
  }

  Json::Value of_quant(const ModelFit& fit, const Setting& setting, const QuantWeights& weights,
                       const Merit& merit) {
    const Runtime runtime = setting.workload.runtime;
    Json::Value quant;
    quant["name"] = printable(weights.quant);
    quant["bits"] = weights.bits_per_weight();
    quant["bytes"] = json(weights.bytes);
    quant["active_bytes"] = json(active_bytes(weights, architecture_));
    quant["lookup_bytes"] = json(weights.lookup_bytes);
    quant["layer_bytes"] = share(by_layer_json(weights.layer_bytes));
    quant["expert_bytes"] = share(by_layer_json(weights.expert_bytes));
    quant["mtp_layers"] = json(weights.mtp_layers);
    quant["is_stored"] = weights.is_stored;
    quant["is_native"] = weights.is_native;
    quant["is_candidate"] = merit.is_candidate;
    quant["loss"] = merit.typical_loss;
    quant["cost"] = merit.cost;
    quant["offload_cost"] = merit.offload_cost;
    quant["capability"] = json(merit.capability);
    Json::Value by_class = json_list(machine_classes(runtime), [&](const Device& device) {
      const std::uint64_t cards =
          runtime == Runtime::kVllm ? tensor_cards(weights, architecture_, device.count) : 1;
      return json(Shape{cards, overheads(setting, device, cards)});
    });
    Json::Value offer;
    offer["terms"] = share(std::move(quant));
    offer["classes"] = share(std::move(by_class));
    offer["warnings"] = share(json_list(warnings_of_quant(source_, fit, weights), printable));
    offer["is_written"] = weights.is_written && weights.obstacle.empty() &&
                          place_of(source_, weights, runtime).is_to_write &&
                          !(fit.is_estimate && runtime == Runtime::kLlamaCpp);
    if (weights.obstacle.empty()) add_steps(fit, setting, weights, offer);
    return offer;
  }

  void add_steps(const ModelFit& fit, Setting setting, const QuantWeights& weights, Json::Value& offer) {
    const FitOption option{weights};
    setting.workload.context_tokens = kMarkedContext;
    const std::string flags = serve_flags(option, setting);
    offer["commands"] =
        json_list(commands_for(source_, option, setting, fit.is_estimate), [&](const std::string& command) {
          const std::string text =
              flags.empty() ? printable(command) : replace_all(printable(command), flags, blank("flags"));
          return replace_all(replace_all(text, std::to_string(kMarkedContext), blank("context")), "--gpu max",
                             "--gpu " + blank("share"));
        });
    for (const auto& [key, capability] : {std::pair("requirements", 90U), {"requirements_of_any_card", 0U}}) {
      setting.device.capability = capability;
      offer[key] = share(json(requirements_of(option, architecture_, setting, is_gguf(source_.model))));
    }
    // What Ollama pulls needs no Modelfile for the context that it takes by itself.
    if (setting.workload.launcher != Launcher::kOllama) return;
    setting.workload.context_tokens = default_context(architecture_, Launcher::kOllama, setting.device);
    const std::vector<std::string> plain = commands_for(source_, option, setting, fit.is_estimate);
    if (plain.size() == 1) offer["command_at_own_context"] = printable(plain.front());
  }

  // By cache type and context.
  Json::ArrayIndex overheads(Setting setting, const Device& device, std::uint64_t cards) {
    const auto [table, is_new] = tables_.try_emplace({device.kind, device.count, device.is_large(), cards});
    if (!is_new) return table->second;
    Workload& workload = setting.workload;
    setting.device = device;
    workload.tensor_cards = cards;
    std::vector<std::string> types = offered_cache_types(workload.runtime, workload.launcher);
    if (workload.runtime == Runtime::kLlamaCpp && !can_quantize_cache(architecture_)) types.resize(1);
    return table->second = share(json_list(types, [&](const std::string& type) {
             workload.cache = parse_cache_type(type);
             return json_list(offered_contexts(architecture_), [&](std::uint64_t tokens) {
               workload.context_tokens = tokens;
               if (workload.runtime == Runtime::kLlamaCpp)
                 workload.micro_batch = default_micro_batch(architecture_, workload);
               return overhead_json(setting);
             });
           }));
  }

  Json::Value overhead_json(const Setting& setting) {
    const FitOption option{.overhead = overhead_of(architecture_, setting.workload, setting.device),
                           .tensor_cards = setting.workload.tensor_cards};
    const Overhead& overhead = option.overhead;
    std::string flags = serve_flags(option, setting);
    for (const char* placed : {"-ngl 0", "-ngl 1"}) flags = replace_all(flags, placed, blank("placement"));
    flags = replace_all(flags, fmt::format("utilization {}", vllm_share(setting)),
                        "utilization " + blank("utilization"));
    flags = replace_all(flags, "--max-num-seqs 1", "--max-num-seqs " + blank("sequences"));
    flags = replace_all(flags, fmt::format(" {} ", setting.workload.context_tokens),
                        fmt::format(" {} ", blank("context")));
    return json(Shape{overhead.kv_bytes + overhead.state_bytes,
                      overhead.buffer_bytes + overhead.reserve_bytes(), share(flags),
                      share(by_layer_json(
                          setting.workload.runtime == Runtime::kLlamaCpp ? overhead.layer_bytes : Shape()))});
  }

  const Source& source_;
  const Architecture& architecture_;
  std::map<Json::Value, Json::ArrayIndex> shared_;
  std::map<std::tuple<MemoryKind, std::uint64_t, bool, std::uint64_t>, Json::ArrayIndex> tables_;
};

}  // namespace

Json::Value plans_json(const ViewedModel& viewed) {
  PlanTerms terms(viewed.planned());
  Json::Value plans;
  plans["experts"] = json(viewed.planned().model.architecture.experts);
  plans["experts_used"] = json(viewed.planned().model.architecture.experts_used);
  Json::Value& runtimes = plans["runtimes"] = Json::arrayValue;
  for (const ModelFit& fit : viewed.fits) {
    runtimes.append(terms.of_runtime(fit));
    if (!fit.setting || fit.setting->workload.runtime != Runtime::kLlamaCpp) continue;
    for (const ModelFit& launched : viewed.launched_fits) runtimes.append(terms.of_runtime(launched));
  }
  plans["shared"] = terms.shared();
  return plans;
}

}  // namespace weigh
