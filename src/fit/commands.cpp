#include "fit/commands.h"

#include <fmt/format.h>

#include "core/text.h"
#include "fit/advice.h"
#include "recipe/names.h"
#include "recipe/projector_output.h"
#include "source/profiles.h"

namespace weigh {

QuantPlace place_of(const Source& source, const QuantWeights& weights, Runtime runtime) {
  const std::string name = source.files ? source.label : std::string(find_profile(source.label)->repository);
  const bool is_gguf = runtime == Runtime::kLlamaCpp;
  if (weights.is_stored && is_gguf && !source.revision.empty()) {
    const std::string& folder = source.files->name();
    return {.source = name,
            .path = folder.substr(0, folder.find('/', folder.find('/') + 1)) + ":" + weights.quant,
            .is_on_hub = true};
  }
  if (weights.is_stored) return {name, weights.path};
  if (!is_gguf && weights.quant == "BF16") return {name, name};
  return {.source = name,
          .path = fmt::format("{}-{}{}", base_name({.label = name}), weights.quant, is_gguf ? ".gguf" : ""),
          .is_to_write = true};
}

std::vector<std::string> commands_for(const Source& source, const FitOption& option, const Setting& setting,
                                      bool is_estimate) {
  const QuantWeights& weights = option.weights;
  const auto [name, path, is_on_hub, is_to_write] = place_of(source, weights, setting.workload.runtime);
  Setting served = setting;
  std::string& projector = served.workload.projector.path;
  // -hf fetches it by itself.
  if (is_on_hub) projector.clear();
  if (is_to_write && setting.workload.projector.bytes > 0 && projector.empty())
    projector = projector_name(base_name({.label = name}), find_target(weights.quant));
  const std::string serve = serve_command(path, option, served);
  if (is_on_hub)
    return {replace_all(serve, "llama-server -m", "llama-server -hf") +
            (setting.workload.with_projector ? "" : " --no-mmproj")};
  if (!is_to_write) return {serve};
  const bool is_gguf = setting.workload.runtime == Runtime::kLlamaCpp;
  const std::string wide = shell_quote(base_name({.label = name}) + "-BF16.gguf");
  std::vector<std::string> commands;
  if (is_estimate && is_gguf)
    commands.push_back(fmt::format("convert_hf_to_gguf.py {}{} --outtype bf16 --outfile {}",
                                   source.revision.empty() ? "" : "--remote ", shell_quote(name), wide));
  commands.push_back(fmt::format("weigh quantize {} --to {}{}{}", commands.empty() ? shell_quote(name) : wide,
                                 weights.quant, setting.workload.with_projector ? "" : " --no-projector",
                                 setting.workload.keeps_mtp ? "" : " --no-mtp"));
  commands.push_back(serve);
  return commands;
}

}  // namespace weigh
