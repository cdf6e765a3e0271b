#include "plan/fit/next_step.h"

#include <algorithm>

#include "base/core/text.h"
#include "base/core/words.h"
#include "plan/fit/commands.h"
#include "plan/fit/plan.h"
#include "plan/fit/quants.h"
#include "plan/fit/serving.h"
#include "plan/fit/setting.h"
#include "read/source/catalogue.h"
#include "read/source/profiles.h"

namespace weigh {
namespace {

// Those that nearly every repository of GGUF files has.
constexpr std::string_view kUsualQuants = "Q8_0 Q6_K Q5_K_M Q4_K_M IQ4_XS Q3_K_M";
// Publishers split a larger file.
constexpr std::uint64_t kLargestWholeFile = 50'000'000'000;

std::uint64_t released_bytes(const Source& source) {
  const std::string_view form = source.files ? "" : find_profile(source.label)->released_as;
  return form.empty()      ? stored_weights(source.model).bytes
         : form == "MXFP4" ? mxfp4_weights(source.model).bytes
                           : block_fp8_weights(source.model).bytes;
}

std::uint64_t download_of(const Source& source, const Choice& choice) {
  const auto& files = source.model.checkpoint.files;
  const bool is_remote =
      !source.files || (files.empty() ? !source.revision.empty() : files.front().source->is_remote());
  if (!is_remote) return 0;
  if (choice.option.weights.is_stored) return choice.bytes_with_projector();
  // A profile's figures leave its tower out.
  return released_bytes(source) + (source.files ? 0 : choice.setting.workload.projector.bytes);
}

// Ollama's library has the form that a model was trained for, or else about Q4_K_M.
const QuantWeights* ollamas_quant(const ModelFit& fit, const Choice& choice) {
  if (choice.option.weights.is_native) return &choice.option.weights;
  const auto found =
      std::ranges::find(fit.options, "Q4_K_M", [](const FitOption& option) { return option.weights.quant; });
  return found == fit.options.end() ? nullptr : &found->weights;
}

// `ollama run` takes its own context and an f16 cache, whatever was planned.
bool runs_with_ollamas_settings(const QuantWeights& weights, const Architecture& architecture,
                                Setting setting) {
  Workload& workload = setting.workload;
  workload.context_tokens = default_context(architecture, Launcher::kOllama, setting.device);
  workload.typical_tokens = std::min(workload.typical_tokens, workload.context_tokens);
  workload.cache = {};
  return place_option(weights, architecture, setting).fits();
}

}  // namespace

void add_downloads(const Source& source, const Choice& choice, ModelFit& fit) {
  fit.download_bytes = download_of(source, choice);
  const QuantWeights& weights = choice.option.weights;
  const Workload& workload = choice.setting.workload;
  if (source.files || workload.runtime != Runtime::kLlamaCpp) return;
  const CatalogueEntry entry = catalogue_entry(source.label);
  const QuantWeights* library = ollamas_quant(fit, choice);
  if (library != nullptr && library->bytes <= weights.bytes && workload.launcher != Launcher::kLmStudio &&
      runs_with_ollamas_settings(*library, source.model.architecture, choice.setting))
    fit.ollama_name = entry.ollama_name;
  if (entry.gguf_repository.empty() || (!weights.is_native && !is_among(weights.quant, kUsualQuants))) return;
  if (workload.launcher == Launcher::kOllama && weights.bytes > kLargestWholeFile) return;
  // The file may have the draft head, which -ngl counts too.
  FitOption option = choice.option;
  if (find_profile(source.label)->has_mtp) {
    if (!option.offload || option.offload->gpu_layers == weights.all_layers()) {
      if (option.offload) ++option.offload->gpu_layers;
      if (!option.card_layers.empty()) ++option.card_layers.back();
    }
    ++option.weights.mtp_layers;
  }
  const std::string repository(entry.gguf_repository);
  const QuantPlace place{
      .path = repository + ":" + (weights.is_native ? "MXFP4" : weights.quant),
      .is_on_hub = true,
      .is_text_only = find_profile(source.label)->has_tower && workload.projector.bytes == 0};
  fit.usual_quant = {repository, 0, choice,
                     run_commands(place, option, source.model.architecture, choice.setting)};
}

std::optional<NextStep> ModelFit::next_step() const {
  const ReadyMade* made = !ready_made.empty() ? &ready_made.front() : usual_quant ? &*usual_quant : nullptr;
  if (made != nullptr)
    return NextStep{made->choice.option.weights.quant, made->repository, made->commands,
                    made->choice.bytes_with_projector()};
  if (const QuantWeights* library = choice ? ollamas_quant(*this, *choice) : nullptr;
      library != nullptr && !ollama_name.empty())
    return NextStep{library->quant, "", {"ollama run " + ollama_name}, library->bytes};
  if (commands.empty()) return std::nullopt;
  return NextStep{recommended, "", commands, download_bytes};
}

}  // namespace weigh
