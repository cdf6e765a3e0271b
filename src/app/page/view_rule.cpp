// What the page offers, and all the figures and phrases with which it applies fit's rule.

#include <algorithm>
#include <array>

#include "app/page/view_parts.h"
#include "app/report/json_output.h"
#include "plan/fit/choice.h"
#include "plan/fit/model_fit.h"
#include "plan/fit/phrases.h"
#include "plan/fit/serving.h"
#include "plan/fit/setting.h"

namespace weigh {
namespace {

Json::Value traits_json(const Device& device) {
  Json::Value object;
  object["kind"] = device.kind == MemoryKind::kCard     ? "card"
                   : device.kind == MemoryKind::kSystem ? "cpu"
                   : device.is_mac()                    ? "mac"
                                                        : "unified";
  object["count"] = json(device.count);
  object["is_large"] = device.is_large();
  return object;
}

Json::Value machine_json(const Device& device) {
  Json::Value object = traits_json(device);
  object["name"] = device.name;
  object["memory_bytes"] = json(device.memory_bytes);
  object["usable_bytes"] = json(device.usable_bytes());
  object["bandwidth"] = device.bandwidth;
  object["fp8"] = device.has_fp8;
  object["capability"] = json(device.capability);
  return object;
}

Json::Value runtime_json(Runtime runtime, Launcher launcher) {
  Json::Value object;
  object["engine"] = json(runtime_name(runtime));
  object["cache_types"] = json(offered_cache_types(runtime, launcher));
  object["classes"] = json_list(machine_classes(runtime), traits_json);
  object["share"] = runtime == Runtime::kVllm ? Workload().utilization : 1;
  object["contexts"] = json_list(default_contexts(launcher), [](const ContextStep& step) {
    return json(Shape{step.memory_bytes, step.tokens});
  });
  return object;
}

Json::Value costs_json() {
  Json::Value object;
  object["time"] = kCosts.time;
  object["slowness"] = kCosts.slowness;
  object["brisk_speed"] = kCosts.brisk_speed;
  object["usual_bandwidth"] = kCosts.usual_bandwidth;
  object["tight"] = kCosts.tight;
  object["cache"] = kCosts.cache;
  object["context"] = kCosts.context;
  object["unknown_ram"] = kCosts.unknown_ram;
  object["fp8_gain"] = kCosts.fp8_gain;
  object["invisible_loss"] = kCosts.invisible_loss;
  return object;
}

}  // namespace

std::vector<std::uint64_t> offered_contexts(const Architecture& architecture) {
  constexpr std::uint64_t kShortest = 2048;
  const std::uint64_t limit = architecture.context == 0 ? kMiB : std::min(architecture.context, kMiB);
  std::vector<std::uint64_t> contexts;
  for (std::uint64_t tokens = kShortest; tokens < limit; tokens *= 2) contexts.push_back(tokens);
  contexts.push_back(limit);
  return contexts;
}

std::vector<std::string> offered_cache_types(Runtime runtime, Launcher launcher) {
  if (runtime == Runtime::kVllm) return {"f16", "fp8"};
  // The commands of the others cannot ask for another.
  if (runtime == Runtime::kMlx || launcher != Launcher::kNone) return {"f16"};
  return {"f16", "q8_0", "q4_0"};
}

bool is_offered_on(Runtime runtime, const Device& device) {
  return runtime == Runtime::kLlamaCpp ||
         (runtime == Runtime::kMlx ? device.is_mac()
                                   : !device.is_mac() && device.kind != MemoryKind::kSystem);
}

std::vector<Device> machine_classes(Runtime runtime) {
  std::vector<Device> classes = {{.memory_bytes = kGiB, .kind = MemoryKind::kUnified},
                                 {.memory_bytes = kGiB, .kind = MemoryKind::kUnified, .lent_bytes = kGiB},
                                 {.memory_bytes = kGiB, .kind = MemoryKind::kSystem}};
  if (runtime == Runtime::kVllm)
    classes.push_back({.memory_bytes = kLargeCardBytes, .kind = MemoryKind::kUnified, .lent_bytes = kGiB});
  for (const std::uint64_t count : {1U, 2U, 3U, 4U, 8U}) {
    classes.push_back({.memory_bytes = kGiB, .count = count});
    if (runtime == Runtime::kVllm) classes.push_back({.memory_bytes = kLargeCardBytes, .count = count});
  }
  std::erase_if(classes, [&](const Device& device) { return !is_offered_on(runtime, device); });
  return classes;
}

Json::Value rule_json() {
  Json::Value rule;
  rule["devices"] = json_list(all_devices(), machine_json);
  for (const Runtime runtime : {Runtime::kLlamaCpp, Runtime::kVllm, Runtime::kMlx})
    rule["runtimes"][std::string(runtime_name(runtime))] = runtime_json(runtime, Launcher::kNone);
  for (const Launcher launcher : {Launcher::kOllama, Launcher::kLmStudio})
    rule["runtimes"][std::string(runtime_name(Runtime::kLlamaCpp, launcher))] =
        runtime_json(Runtime::kLlamaCpp, launcher);
  rule["costs"] = costs_json();
  for (const auto& [name, phrase] : kReasons) rule["reasons"][std::string(name)] = json(phrase);
  rule["phrases"]["old_card"] = json(kOldCardPhrase);
  rule["phrases"]["no_fp8"] = json(kNoFp8Phrase);
  rule["phrases"]["equal_shares"] = json(kEqualSharesPhrase);
  rule["phrases"]["card_order"] = json(kCardOrderPhrase);
  rule["large_card_bytes"] = json(kLargeCardBytes);
  rule["likely_ram_bytes"] = json(kLikelyRamBytes);
  rule["ram_bandwidth"] = kSystemBandwidth;
  rule["usual_context"] = json(default_context({}, Launcher::kNone, {}));
  rule["usual_sequences"] = json(kUsualSequences);
  return rule;
}

}  // namespace weigh
