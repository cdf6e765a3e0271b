#include "report/quantize.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "core/units.h"
#include "eval/effort.h"
#include "io/output_file.h"
#include "model/pre_tokenizer.h"
#include "recipe/encoding.h"
#include "recipe/folder_layout.h"
#include "recipe/folder_recipe.h"
#include "recipe/recipe.h"
#include "recipe/saved_recipe.h"
#include "recipe/targets.h"
#include "report/output_names.h"
#include "report/quantize_job.h"
#include "report/reference.h"
#include "report/sizing.h"

namespace weigh {
namespace {

struct Targets {
  std::vector<Target> gguf;
  std::vector<FolderTarget> folders;
};

// Parts must agree without talking to each other, and read only their own tensors.
void check_part(const QuantizeRequest& request, const Targets& targets) {
  if (request.size.is_given() || !request.recipe_output.empty())
    fail_usage(
        "a part cannot choose the types. Choose once with --dry-run --save-recipe, and give each part "
        "--recipe.");
  if (request.calibration.text)
    fail_usage("a part cannot calibrate. Run `weigh calibrate` once, and give each part --imatrix.");
  if (request.keeps_source) fail_usage("a part reads only its own tensors. Leave out --keep-source.");
  if (!targets.gguf.empty() && request.split_bytes == 0)
    fail_usage("--part shares out the files of a split output. Add --split-size, such as 48GB.");
  for (const FolderTarget& target : targets.folders) {
    if (target.needs_calibration())
      fail_usage("{} always calibrates, which a part cannot. Leave out --part, or choose int4.", target.name);
  }
}

void check_options(const QuantizeRequest& request) {
  const SizeRequest& size = request.size;
  const int wishes = (size.bytes ? 1 : 0) + (size.bits ? 1 : 0) + (size.names_device() ? 1 : 0) +
                     (request.recipe.empty() ? 0 : 1);
  if (wishes > 1) fail_usage("--size, --bits, --gpu and --recipe each choose the types. Give one of them.");
  if (size.bits && !(*size.bits > 0 && *size.bits <= 32))
    fail_usage("--bits must be above 0 and at most 32. Try --bits 4.25.");
  if (request.targets.empty() && wishes == 0)
    fail_usage("no target is given. Add one, such as --to Q4_K_M or --size 4GB.");
  if (request.targets.size() > 1 && (wishes > 0 || !request.recipe_output.empty()))
    fail_usage("a size or a recipe is for one output. Give --to at most one target.");
  if (request.calibration.text && !request.imatrix.empty())
    fail_usage("--calibrate measures its own imatrix. Leave out one of the two.");
  if (request.run.memory_bytes < kLeastMemoryBytes)
    fail_usage("--memory is too small. Give at least {}.", format_binary_bytes(kLeastMemoryBytes));
  if (request.with_modelfile && request.split_bytes > 0)
    fail_usage("Ollama does not load split GGUF files. Leave out --split-size or --ollama.");
  if (!request.pre_tokenizer.empty()) require_known_pre_tokenizer(request.pre_tokenizer);
  find_effort(request.calibration.effort);
  is_reduced_baseline(request.calibration.baseline);
  require_distinct_files(request);
  const PlannedFile recipe{request.recipe_output};
  if (!request.recipe_output.empty()) require_room_for({&recipe, 1}, request.overwrite);
}

// With a size or a recipe, a target only picks the format.
std::vector<std::string> target_names(const QuantizeRequest& request, const std::optional<SavedRecipe>& saved,
                                      std::vector<std::string>& warnings) {
  if (saved) return {saved->target == "gguf" ? "F16" : saved->target};
  const Runtime runtime = parse_runtime(request.size.setting.runtime);
  const std::string name = !request.targets.empty()   ? to_lower(request.targets.front())
                           : runtime == Runtime::kMlx ? "mlx"
                                                      : "gguf";
  if (!request.size.is_given()) {
    if (name == "mlx" || name == "gguf")
      fail_usage("--to {} is a format, and needs a size. Add --size or --bits, or name a target such as {}.",
                 name, name == "mlx" ? "mlx-4bit" : "Q4_K_M");
    return request.targets;
  }
  if (name == "mlx") return {"mlx-4bit"};
  if (find_folder_target(name) != nullptr) return request.targets;
  if (runtime == Runtime::kVllm)
    fail_usage("vLLM's formats cannot be made to a size. `weigh fit --runtime vllm` names one that fits.");
  if (name != "gguf")
    warnings.push_back(
        fmt::format("The size chooses the types, so {} only stands for GGUF.", find_target(name).name));
  return {"F16"};
}

Targets find_targets(const std::vector<std::string>& names) {
  Targets targets;
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    const FolderTarget* folder = find_folder_target(name);
    const std::string_view known = folder != nullptr ? targets.folders.emplace_back(*folder).name
                                                     : targets.gguf.emplace_back(find_target(name)).name;
    if (!seen.insert(known).second) fail_usage("{} is asked for twice. Name it once.", known);
    if (folder == nullptr && !targets.gguf.back().is_written)
      fail_usage(
          "weigh sizes {} but does not write it. Write BF16, and give that to llama-quantize with an "
          "imatrix.",
          known);
  }
  return targets;
}

}  // namespace

QuantizeReport quantize(const QuantizeRequest& request) {
  const auto start = std::chrono::steady_clock::now();
  check_options(request);
  const std::optional<SavedRecipe> saved =
      request.recipe.empty() ? std::nullopt : std::optional(read_saved_recipe(request.recipe));
  std::vector<std::string> warnings;
  const Targets targets = find_targets(target_names(request, saved, warnings));
  if (targets.folders.empty() &&
      (request.group > 0 || !request.float_type.empty() || !request.original.empty()))
    fail_usage(
        "--group-size, --dtype and --original are for targets that are folders. Leave them out for GGUF.");
  for (const std::string& text : request.tensor_types) parse_type_override(text);
  if (request.part) check_part(request, targets);

  QuantizeJob job{request,
                  open_weights(request.source, {request.adapter, request.keeps_source && !request.dry_run,
                                                request.on_download}),
                  saved};
  QuantizeReport& report = job.report = {job.source.label, job.source.revision, request.dry_run};
  report.warnings = job.source.warnings;
  std::ranges::move(warnings, std::back_inserter(report.warnings));
  require_apart_from(job.source, request.recipe_output);
  const bool loses = request.size.is_given() || saved ||
                     std::ranges::any_of(targets.gguf, is_block_quantized, &Target::base) ||
                     std::ranges::any_of(targets.folders, [](const FolderTarget& target) {
                       return target.method != Method::kPlain;
                     });
  if (loses && is_quantized(job.source.model)) {
    report.warnings.push_back(
        fmt::format("{} is quantized already, and quantizing it again compounds the loss. Start from its "
                    "16-bit weights if they exist.",
                    report.source));
  }
  if (!targets.gguf.empty()) quantize_to_gguf(job, targets.gguf);
  for (const FolderTarget& target : targets.folders) quantize_to_folder(job, target);

  report.part = request.part;
  if (report.outputs.empty())
    report.warnings.emplace_back(
        "This part has no file, since there are more parts than files. Use fewer parts or a smaller "
        "--split-size.");
  remove_repeats(report.warnings);
  report.transfer = job.source.files->transfer();
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return std::move(report);
}

}  // namespace weigh
