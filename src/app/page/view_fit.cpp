// Memory by machine, runtime, context, cache type and quant, as `view --json` gives it to programs.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "app/page/view.h"
#include "app/page/view_parts.h"
#include "app/report/fit.h"
#include "app/report/json_output.h"
#include "base/core/sizes.h"
#include "base/core/text.h"
#include "plan/fit/commands.h"
#include "plan/fit/devices.h"
#include "plan/fit/model_fit.h"
#include "plan/fit/overhead.h"
#include "plan/fit/plan.h"
#include "plan/fit/quants.h"
#include "plan/fit/serving.h"
#include "plan/fit/workload.h"
#include "plan/recipe/runtime.h"
#include "read/model/architecture.h"
#include "read/source/source.h"

namespace weigh {
namespace {

constexpr std::uint64_t kMostCards = 8;
constexpr std::string_view kPathMark = "PATH";

// Machines of one class differ in their memory alone, so they share a model's terms.
struct RuntimeOffer {
  std::vector<std::string> cache_types;
  std::vector<Setting> classes;
  Json::Value machines{Json::arrayValue};
};

std::size_t class_of(const Setting& setting, std::vector<Setting>& classes) {
  const auto traits = [](const Setting& of) {
    return std::tuple(of.device.kind, of.device.count, batch_tokens(of.workload, of.device));
  };
  const auto index =
      static_cast<std::size_t>(std::ranges::find(classes, traits(setting), traits) - classes.begin());
  if (index == classes.size()) classes.push_back(setting);
  return index;
}

// The most that a plan may need and not be tight.
std::uint64_t roomy_bytes(std::uint64_t usable_bytes) {
  std::uint64_t low = 0;
  for (std::uint64_t high = usable_bytes; low < high;) {
    const std::uint64_t middle = high - (high - low) / 2;
    if (verdict_for(middle, usable_bytes) == Verdict::kYes) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

RuntimeOffer offer_of(Runtime runtime) {
  RuntimeOffer offer{offered_cache_types(runtime)};
  for (Device device : all_devices()) {
    const std::uint64_t most = device.kind == MemoryKind::kCard ? kMostCards : 1;
    for (; device.count <= most && is_offered_on(runtime, device); device.count *= 2) {
      const Setting setting{{.context_tokens = offered_contexts({}).front(), .runtime = runtime}, device};
      Json::Value& machine = offer.machines.append(Json::objectValue);
      machine["device"] = device.name;
      machine["count"] = json(device.count);
      machine["memory_bytes"] = json(device.memory_bytes);
      machine["usable_bytes"] = json(setting.usable_bytes());
      machine["roomy_bytes"] = json(roomy_bytes(setting.usable_bytes()));
      machine["class"] = json(class_of(setting, offer.classes));
    }
  }
  return offer;
}

// The command that serves a quant, cut in two: up to the path it depends on the quant, and then on the plan.
std::pair<std::string, std::string> serve_halves(const FitOption& option, const Setting& setting) {
  const std::string command = serve_command(std::string(kPathMark), option, setting);
  const std::size_t mark = command.find(kPathMark);
  return {command.substr(0, mark), command.substr(mark + kPathMark.size())};
}

void add_commands(const Source& source, const ModelFit& fit, const FitOption& option, Json::Value& quant) {
  const QuantWeights& weights = option.weights;
  const Runtime runtime = fit.setting->workload.runtime;
  const QuantPlace place = place_of(source, weights, runtime);
  if (place.is_to_write) {
    if (!weights.is_written || (runtime == Runtime::kLlamaCpp && fit.is_estimate)) return;
    quant["write"] =
        printable(fmt::format("weigh quantize {} --to {}", shell_quote(place.source), weights.quant));
  }
  const std::string start = serve_halves(option, *fit.setting).first;
  quant["serve"] =
      printable((place.is_on_hub ? replace_all(start, " -m ", " -hf ") : start) + shell_quote(place.path));
}

class FitTerms {
 public:
  Json::Value of_model(const ViewedModel& viewed) {
    return json_list(viewed.fits, [&](const ModelFit& fit) { return of_runtime(viewed.planned(), fit); });
  }

  void add_shared(Json::Value& root) const {
    root["runtimes"] = Json::objectValue;
    for (const auto& [runtime, offer] : offers_) {
      Json::Value& object = root["runtimes"][std::string(runtime_name(runtime))];
      object["cache_types"] = json(offer.cache_types);
      object["machines"] = offer.machines;
    }
    root["serve_flags"] = Json::arrayValue;
    for (const auto& [flags, index] : serve_flags_) root["serve_flags"][index] = flags;
  }

 private:
  Json::Value of_runtime(const Source& source, const ModelFit& fit) {
    const Architecture& architecture = source.model.architecture;
    const Runtime runtime = fit.setting->workload.runtime;
    if (!offers_.contains(runtime)) offers_.emplace(runtime, offer_of(runtime));
    const RuntimeOffer& offer = offers_.at(runtime);
    const QuantWeights& first = fit.options.front().weights;

    Json::Value object;
    object["name"] = json(runtime_name(runtime));
    object["estimate"] = fit.is_estimate;
    object["quants"] = Json::arrayValue;
    for (const FitOption& option : fit.options) {
      const QuantWeights& weights = option.weights;
      if (!weights.is_common || !weights.is_runnable) continue;
      Json::Value& quant = object["quants"].append(Json::objectValue);
      quant["name"] = printable(weights.quant);
      quant["bits"] = weights.bits_per_weight();
      quant["bytes"] = json(weights.bytes);
      quant["is_stored"] = weights.is_stored;
      quant["adds_nothing"] = first.is_stored && weights.bits_per_weight() > first.bits_per_weight() + 0.6;
      quant["device_bytes"] = json_list(offer.classes, [&](const Setting& setting) {
        return json(weights.bytes - plan_option(weights, architecture, setting).host_bytes);
      });
      add_commands(source, fit, option, quant);
    }
    object["overheads"] = json_list(offer.classes, [&](Setting setting) {
      return json_list(offer.cache_types, [&](const std::string& type) {
        setting.workload.cache = parse_cache_type(type);
        return json_list(offered_contexts(architecture), [&](std::uint64_t tokens) {
          setting.workload.context_tokens = tokens;
          return overhead_json(architecture, fit.options.front(), setting);
        });
      });
    });
    return object;
  }

  Json::Value overhead_json(const Architecture& architecture, const FitOption& option,
                            const Setting& setting) {
    const Overhead overhead = overhead_of(architecture, setting.workload, setting.device);
    const auto flags = serve_flags_.emplace(serve_halves(option, setting).second, serve_flags_.size()).first;
    return json(std::vector<std::uint64_t>{overhead.kv_bytes, overhead.state_bytes, overhead.buffer_bytes,
                                           overhead.reserve_bytes(), flags->second});
  }

  std::map<Runtime, RuntimeOffer> offers_;
  std::map<std::string, Json::ArrayIndex> serve_flags_;
};

}  // namespace

void add_fit_terms(const ViewReport& report, Json::Value& root) {
  FitTerms terms;
  for (Json::ArrayIndex i = 0; i < report.models.size(); ++i)
    root["models"][i]["fit"]["runtimes"] = terms.of_model(report.models[i]);
  terms.add_shared(root);
}

}  // namespace weigh
