#include "run/calibrate/tuning.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "base/cache/bound.h"
#include "base/cache/store.h"
#include "base/core/error.h"
#include "base/core/secrets.h"
#include "base/core/text.h"
#include "base/core/units.h"
#include "plan/recipe/layout.h"
#include "read/formats/imatrix.h"
#include "read/model/architecture.h"
#include "read/model/model.h"
#include "read/source/source.h"
#include "read/source/weights.h"
#include "run/calibrate/calibration.h"
#include "run/calibrate/effort.h"
#include "run/calibrate/sensitivity.h"
#include "run/calibrate/variants.h"
#include "run/runner/engine.h"
#include "run/runner/reference.h"
#include "run/runner/remote_text.h"
#include "run/runner/texts.h"
#include "write/rounding/hessian.h"
#include "write/rounding/importance.h"

namespace weigh {
namespace {

Variant variant_of(const NamedEncodings& mix, const Model& model, const Layout& layout) {
  Variant variant;
  for (const OutputTensor& tensor : layout.tensors) {
    const auto found = mix.find(tensor.name);
    if (found == mix.end() || !is_lossy(found->second) || !can_vary(model, tensor)) continue;
    const Encoding& encoding = found->second;
    // It is copied as it is.
    if (encoding == Encoding{stored_form(model, tensor).type}) continue;
    // A folder may hold the same matrix with other rows.
    if (row_length(tensor.view.shape) % std::max(encoding.group, dtype_info(encoding.type).block_values) == 0)
      variant[&tensor] = {encoding};
  }
  return variant;
}

}  // namespace

NamedEncodings named(const Layout& layout, std::span<const Encoding> encodings) {
  NamedEncodings result;
  for (std::size_t i = 0; i < encodings.size(); ++i) result[layout.tensors[i].measured_name()] = encodings[i];
  return result;
}

void CalibrationRequest::check() const {
  if (!effort.empty()) find_effort(effort);
  if (tokens > 0 && (tokens < kLeastCalibrationTokens || tokens > kMostTokens))
    fail_usage("--calibration-tokens takes {} to {} tokens. Choose an amount between them.",
               kLeastCalibrationTokens, format_exact(kMostTokens));
}

CalibrationOptions CalibrationRequest::options(int threads, const Monitor& monitor) const {
  check();
  const Effort& known = effort.empty() ? efforts().back() : find_effort(effort);
  const bool is_built_in = text.value_or("").empty();
  return {.texts = is_built_in ? calibration_texts()
                               : std::vector{read_corpus(
                                     *text, field,
                                     tokens > 0 ? tokens : std::max(known.tokens, known.sequence_tokens),
                                     kUsualWindow, monitor)},
          .dataset = is_built_in ? "built-in" : public_name(*text),
          .effort = known,
          .memory_bytes = memory_bytes,
          .threads = threads,
          .tokens = tokens,
          .is_effort_open = effort.empty()};
}

void require_enough_text(const Source& source, const CalibrationOptions& options,
                         const std::string& pre_tokenizer, const Monitor& monitor) {
  if (source.model.architecture.is_encoder)
    fail_usage(
        "{} is an encoder, which weigh cannot calibrate. Choose a target that needs none, such as Q8_0.",
        source.label);
  for (const Corpus& text : options.texts)
    require_tokens(source, text, kLeastCalibrationTokens, pre_tokenizer, monitor);
}

Tuning::Tuning(const Source& source, const CalibrationOptions& options, const ReferenceRequest& request,
               std::vector<std::string>& warnings)
    : options_(options), monitor_(request.monitor), is_reduced_(request.is_reduced) {
  require_engine();
  require_room_to_run(source, is_reduced_);
  reference_ = make_reference(source, request, warnings);
  calibration_ = calibrate_model(*reference_, options_, request, warnings);
  require_unchanged(reference_->gguf);
  imatrix_ = read_imatrix(require_entry(calibration_->imatrix()));
  // Keeping them only saves time, so the output's room comes first.
  if (local_copy() == nullptr ||
      std::min(free_cache_bytes(), cache_room() / 2) < 2 * reference_->runnable.weights.bytes)
    return;
  roundings_ = cache_path(kRoundingCache) / calibration_->folder.filename();
  mark_used(roundings_);
}

Importance Tuning::importance(const Model& model, const Layout& layout,
                              std::vector<std::string>& warnings) const {
  const std::filesystem::path factors = calibration_ && options_.with_factors ? calibration_->folder : "";
  Importance importance(model, layout, imatrix_, factors);
  for (const std::string& warning : importance.warnings())
    warnings.push_back(calibration_ ? replace_all(warning, imatrix_->source->name(), "The calibration")
                                    : warning);
  return local_copy() != nullptr && &model == &local_copy()->model ? importance.with_roundings(roundings_)
                                                                   : importance;
}

Sensitivities Tuning::sensitivities() const {
  if (!calibration_) return {};
  const Model& model = reference_->gguf.model;
  const Layout layout = gguf_layout(model);
  const Importance measured(model, layout, imatrix_, calibration_->folder);
  return measure_sensitivities({reference_->runnable, model, layout, measured}, *calibration_, options_,
                               monitor_);
}

std::vector<double> Tuning::divergences(std::span<const NamedEncodings> mixes) const {
  if (!reference_ || !calibration_) return {};
  const Model& model = reference_->gguf.model;
  const Layout layout = gguf_layout(model);
  std::vector<Variant> variants;
  for (const NamedEncodings& mix : mixes) variants.push_back(variant_of(mix, model, layout));
  const ProbeText text = probe_text(*calibration_, options_.effort, ProbeUse::kContest, model.architecture);
  const Importance measured =
      Importance(model, layout, imatrix_, calibration_->folder).with_roundings(roundings_);
  const std::filesystem::path path =
      cache_path(kResultCache) / make_key({calibration_->folder.filename().string(), measured.rounding_key(),
                                           key_of(text.windows), key_of(variants)});
  std::vector<double> divergences(mixes.size());
  if (open_entry(path)) {
    EntryReader(path).read(std::span(divergences));
    return divergences;
  }
  monitor_.announce(Stage::kProbing, "measuring the chosen types against a standard mix");
  std::ranges::transform(measure_variants({reference_->runnable, model, layout, measured},
                                          {variants, text, 0, options_.threads}, monitor_),
                         divergences.begin(), &VariantOutcome::divergence);
  write_entry(path, engine::bytes_of_all(std::span(divergences)));
  return divergences;
}

std::vector<Importance> Tuning::round_in_sequence(std::span<const SequenceOutput> outputs) const {
  if (!reference_ || !calibration_ || calibration_->sequence.empty()) return {};
  return weigh::round_in_sequence(*reference_, *calibration_, outputs, options_.threads, monitor_);
}

}  // namespace weigh
