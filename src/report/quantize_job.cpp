#include "report/quantize_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert/importance.h"
#include "convert/write_gguf.h"
#include "core/error.h"
#include "core/sizes.h"
#include "core/text.h"
#include "core/units.h"
#include "eval/calibration.h"
#include "eval/effort.h"
#include "eval/engine.h"
#include "formats/imatrix.h"
#include "hub/locate.h"
#include "io/byte_source.h"
#include "io/file_set.h"
#include "io/output_file.h"
#include "recipe/encoding.h"
#include "recipe/gguf_metadata.h"
#include "recipe/layout.h"
#include "recipe/saved_recipe.h"
#include "report/quantize.h"
#include "report/reference.h"
#include "report/sizing.h"
#include "report/source.h"
#include "report/tuning.h"

namespace weigh {
namespace {

namespace fs = std::filesystem;

std::optional<Imatrix> open_imatrix(const QuantizeRequest& request) {
  if (request.imatrix.empty()) return std::nullopt;
  const Location location = locate(request.imatrix, "", request.source.network);
  const FileRequest file{location.file, 64};
  const SourcePtr source = location.file.empty() ? nullptr : location.files->open({&file, 1}).front();
  if (!source) fail("--imatrix {} is not a file. Name the file that llama-imatrix wrote.", request.imatrix);
  return read_imatrix(source);
}

std::string quoted_name(const std::string& path) { return shell_quote(fs::path(path).filename().string()); }

}  // namespace

Tuning QuantizeJob::tune(bool is_needed) {
  const bool is_sized = request.size.is_given();
  const bool is_asked = request.calibration.text || is_needed;
  const bool is_implied = is_sized && request.imatrix.empty() && !find_engine().empty();
  if (is_sized && !is_asked && !is_implied) {
    report.warnings.push_back(fmt::format(
        "{}, so sensitivity was not measured: the types are chosen by weight error alone.",
        request.imatrix.empty() ? "weigh-engine is missing" : "--imatrix stands in for calibration"));
  }
  if (saved && saved->is_calibrated && !is_asked)
    report.warnings.emplace_back(
        "This recipe was made with calibration. Add --calibrate for the same quality.");
  if ((!is_asked && !is_implied) || (request.dry_run && !is_sized)) return Tuning(open_imatrix(request));
  const CalibrationOptions options = request.calibration.options(request.run.threads);
  if (request.states_cost) {
    request.monitor.begin(
        fmt::format("{} effort takes about {} and {} in the cache, unless it is there already",
                    options.effort.name, format_duration(seconds_to_tune(source.model, options, is_sized)),
                    format_bytes(reference_bytes(source, is_reduced_baseline(request.calibration.baseline)) +
                                 calibration_bytes(source.model.architecture))));
  }
  Tuning tuning(source, options,
                {is_reduced_baseline(request.calibration.baseline), request.pre_tokenizer, request.run,
                 request.monitor},
                report.warnings);
  report.calibration_tokens = tuning.calibration()->tokens();
  return tuning;
}

std::vector<Encoding> QuantizeJob::choose(const SizingProblem& problem, const Tuning& tuning,
                                          const Importance& importance) {
  if (saved) return encodings_from(*saved, problem);
  if (!request.size.is_given()) return {};
  const std::uint64_t budget = size_budget(problem, request.size, report.warnings);
  return allocate(problem.model, problem.layout, importance, tuning.sensitivities(), problem.menus, budget);
}

void QuantizeJob::save(const Layout& layout, std::span<const Encoding> encodings, std::string_view target,
                       const Tuning& tuning) const {
  if (request.recipe_output.empty()) return;
  write_whole_file(request.recipe_output,
                   saved_recipe_text(save_encodings(layout, encodings, std::string(target),
                                                    tuning.calibration() != nullptr)),
                   request.overwrite);
}

void QuantizeJob::note_result(const WriteResult& result) {
  report.resumed_share = static_cast<double>(result.resumed_values) /
                         static_cast<double>(std::max<std::uint64_t>(result.values, 1));
  if (result.replaced_other_work)
    report.warnings.emplace_back(
        "The source or the options differ from those of an unfinished run. Its work was not used.");
}

Provenance QuantizeJob::provenance(const Tuning& tuning, const Importance& importance) const {
  // A local path would give away the maker's machine.
  const bool is_public =
      !source.revision.empty() || source.model.checkpoint.files.front().source->is_remote();
  Provenance provenance{is_public ? source.label : short_name(source), source.revision};
  if (importance.measured()) provenance.imatrix = &*importance.measured();
  if (tuning.calibration() != nullptr) {
    const std::string text = request.calibration.text.value_or("");
    provenance.options =
        fmt::format(" --calibrate{} --effort {}", text.empty() ? "" : " " + quoted_name(text),
                    find_effort(request.calibration.effort).name);
  } else if (provenance.imatrix != nullptr) {
    provenance.options = " --imatrix " + quoted_name(provenance.imatrix->source->name());
  }
  for (const std::string& text : request.tensor_types)
    provenance.options += " --tensor-type " + shell_quote(text);
  if (!request.adapter.empty())
    provenance.options += " --lora " + shell_quote(short_name({.label = request.adapter}));
  if (!request.pre_tokenizer.empty()) provenance.options += " --pre-tokenizer " + request.pre_tokenizer;
  return provenance;
}

}  // namespace weigh
