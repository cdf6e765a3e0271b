#include "fit/commands.h"

#include <fmt/format.h>

#include "core/text.h"
#include "fit/advice.h"
#include "recipe/names.h"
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
  const std::string serve = serve_command(path, option, setting);
  if (!is_to_write) return {is_on_hub ? replace_all(serve, "llama-server -m", "llama-server -hf") : serve};
  const bool is_gguf = setting.workload.runtime == Runtime::kLlamaCpp;
  const std::string wide = shell_quote(base_name({.label = name}) + "-BF16.gguf");
  std::vector<std::string> commands;
  if (is_estimate && is_gguf)
    commands.push_back(fmt::format("convert_hf_to_gguf.py {}{} --outtype bf16 --outfile {}",
                                   source.revision.empty() ? "" : "--remote ", shell_quote(name), wide));
  commands.push_back(
      fmt::format("weigh quantize {} --to {}", commands.empty() ? shell_quote(name) : wide, weights.quant));
  commands.push_back(serve);
  return commands;
}

}  // namespace weigh
