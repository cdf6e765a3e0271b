#include "app/publish/command.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "app/publish/naming.h"
#include "app/publish/steps.h"
#include "app/quantize/provenance.h"
#include "base/cache/store.h"
#include "base/core/secrets.h"
#include "base/core/text.h"
#include "run/runner/texts.h"

namespace weigh {
namespace {

std::string file_name_of(const std::string& path) { return shell_quote(public_name(path)); }

std::string text_option(const std::string& text) {
  const auto [name, place] = split_text_argument(text);
  return " --text " + shell_quote((name.empty() ? "" : name + "=") + public_name(place));
}

std::string size_options(const QuantizeRequest& request) {
  const SizeRequest& size = request.size;
  const SettingRequest& setting = size.setting;
  std::string options;
  if (size.bytes) options += fmt::format(" --size {}B", *size.bytes);
  if (size.bits) options += fmt::format(" --bits {}", *size.bits);
  if (!setting.gpu.empty()) options += " --gpu " + shell_quote(setting.gpu);
  if (setting.vram_bytes) options += fmt::format(" --vram {}B", *setting.vram_bytes);
  if (setting.context_tokens) options += fmt::format(" -c {}", *setting.context_tokens);
  const SettingRequest usual;
  if (setting.gpus) options += fmt::format(" --gpus {}", *setting.gpus);
  if (setting.ram_bytes > 0) options += fmt::format(" --ram {}B", setting.ram_bytes);
  if (!setting.may_offload) options += " --no-offload";
  if (setting.sequences != usual.sequences) options += fmt::format(" --sequences {}", setting.sequences);
  if (setting.micro_batch != usual.micro_batch) options += fmt::format(" --ubatch {}", setting.micro_batch);
  if (!setting.has_flash_attention) options += " --flash-attn off";
  if (setting.utilization != usual.utilization)
    options += fmt::format(" --utilization {}", setting.utilization);
  if (setting.names_runtime || setting.runtime != usual.runtime)
    options += " --runtime " + shell_quote(setting.runtime);
  if (setting.names_cache_type || setting.cache_type != usual.cache_type)
    options += " --kv-type " + shell_quote(setting.cache_type);
  if (!request.recipe.empty()) options += " --recipe " + file_name_of(request.recipe);
  if (request.group > 0) options += fmt::format(" --group-size {}", request.group);
  if (!request.float_type.empty()) options += " --dtype " + shell_quote(request.float_type);
  if (request.split_bytes > 0) options += fmt::format(" --split-size {}B", request.split_bytes);
  return options;
}

std::string measure_options(const MeasureRequest& measure) {
  std::string options = fmt::format(" --tokens {}", measure.scoring.tokens);
  if (measure.scoring.context) options += fmt::format(" --window {}", *measure.scoring.context);
  for (const std::string& text : measure.texts) options += text_option(text);
  if (!measure.tasks.empty()) options += " --tasks " + shell_quote(join(measure.tasks, ","));
  if (!measure.queries.empty()) options += " --queries " + file_name_of(measure.queries);
  if (measure.scoring.is_exact) options += " --exact";
  if (measure.thresholds.max_divergence != Thresholds().max_divergence)
    options += fmt::format(" --max-kld {}", measure.thresholds.max_divergence);
  if (!measure.checks.empty()) options += " --checks " + file_name_of(measure.checks);
  if (measure.repeats > 1) options += fmt::format(" --repeat {}", measure.repeats);
  if (!measure.accepted_keys.empty()) options += " --accept " + shell_quote(join(measure.accepted_keys, ","));
  const Thresholds& limits = measure.thresholds;
  const auto add_share = [&](const char* name, std::optional<double> share,
                             std::optional<double> usual = {}) {
    if (share && share != usual) options += fmt::format(" --{} {:.10g}%", name, 100 * *share);
  };
  add_share("min-top1", limits.min_agreement);
  add_share("min-cosine", limits.min_cosine, Thresholds().min_cosine);
  add_share("min-agreement", limits.min_likeness, Thresholds().min_likeness);
  add_share("max-check-drop", limits.max_check_drop);
  if (!measure.baseline.empty()) options += " --baseline " + shell_quote(measure.baseline);
  return options;
}

// A model or an adapter as it is named from the folder that holds it. What is not here keeps its address.
std::string model_word(const std::string& typed, std::vector<std::string>& local_names) {
  // One set of a folder's weights may follow a colon.
  const std::string place = is_present(typed) ? typed : typed.substr(0, typed.rfind(':'));
  if (!is_present(place)) return shell_quote(without_secrets(typed));
  const std::filesystem::path path = (std::filesystem::absolute(place) / "").lexically_normal().parent_path();
  const bool needs_its_folder = !is_present(path / ".") && path.extension() != ".gguf";
  local_names.push_back((needs_its_folder ? path.parent_path() : path).filename());
  return shell_quote("./" + local_names.back() + (needs_its_folder ? "/" + path.filename().string() : "") +
                     typed.substr(place.size()));
}

std::string model_words(const QuantizeRequest& request, const Source& source,
                        std::vector<std::string>& local_names) {
  const std::string& typed = request.source.name;
  const HubOrigin origin = hub_origin(source);
  // The adapter's config finds a base on this machine again, but does not pin one on the Hub.
  if (source.is_named_by_adapter && source.revision.empty())
    return model_word(typed, local_names) +
           (request.source.revision.empty() ? "" : " --revision " + shell_quote(request.source.revision));
  std::string words =
      origin.name.empty() || source.is_picked ? model_word(typed, local_names) : shell_quote(origin.name);
  if (!origin.revision.empty() && !(source.is_picked && (contains(typed, "@") || typed.starts_with("http"))))
    words += " --revision " + shell_quote(origin.revision);
  if (!source.is_named_by_adapter)
    return request.adapter.empty() ? words : words + " --lora " + model_word(request.adapter, local_names);
  return words + " --lora " +
         model_word(request.source.revision.empty() ? typed : typed + "@" + request.source.revision,
                    local_names);
}

}  // namespace

Reproduction reproduction_of(const PublishRequest& request, const Source& source,
                             const std::vector<QuantizeRequest>& steps) {
  const QuantizeRequest& first = steps.front();
  Reproduction made;
  std::string& command = made.command;
  command = fmt::format("weigh publish {} -o {}-{}", model_words(first, source, made.local_names),
                        first.edits.name, format_word(folder_target_of(first)));
  // The ladder is spelled out, since another version's may differ. A size does not go with one.
  const std::vector<std::string>& targets =
      is_sized(request.quantize) ? request.quantize.targets : first.targets;
  if (!targets.empty()) command += " --to " + shell_quote(join(targets, ","));
  if (!request.card_gib.empty()) command += fmt::format(" --cards {}", fmt::join(request.card_gib, ","));
  if (!first.imatrix.empty()) command += " --imatrix " + file_name_of(first.imatrix);
  const std::string options =
      provenance_of(first, source, nullptr, first.calibration.text.has_value()).options;
  // That has only the adapter's last name.
  const std::string adapter = " --lora " + shell_quote(short_name({.label = source.adapter}));
  command +=
      size_options(request.quantize) + replace_all(options, adapter, "") + measure_options(request.measure);
  if (!request.measure.field.empty() && first.calibration.field.empty())
    command += " --field " + shell_quote(request.measure.field);
  command += fmt::format("{}{}{} --name {}", first.with_projector ? "" : " --no-projector",
                         first.keeps_mtp ? "" : " --no-mtp", first.with_modelfile ? " --ollama" : "",
                         first.edits.name);
  if (!request.own_card.empty()) command += " --model-card " + file_name_of(request.own_card);
  if (!request.base_model.empty()) command += " --base-model " + request.base_model;
  if (!request.repository.empty()) command += " --repo " + request.repository;

  std::vector<std::string> inputs = inputs_beside_model(request);
  inputs.push_back(first.imatrix);
  for (const std::string& input : inputs) {
    if (!input.empty()) made.local_names.push_back(public_name(split_text_argument(input).place));
  }
  remove_repeats(made.local_names);
  return made;
}

}  // namespace weigh
