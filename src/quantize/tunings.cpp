#include "quantize/tunings.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/units.h"
#include "formats/imatrix.h"
#include "hub/locate.h"
#include "io/checked_file.h"
#include "runner/engine.h"
#include "runner/reference.h"
#include "source/kept_copy.h"

namespace weigh {
namespace {

std::optional<Imatrix> open_imatrix(const QuantizeRequest& request) {
  if (request.imatrix.empty()) return std::nullopt;
  const Location location = locate(request.imatrix, "", request.source.network);
  const FileRequest file{location.file, 64};
  const SourcePtr source = location.file.empty() ? nullptr : location.files->open({&file, 1}).front();
  if (!source) fail("--imatrix {} is not a file. Name the file that llama-imatrix wrote.", request.imatrix);
  if (const CheckedFile* checked = as_checkable(*source)) {
    checked->start_checking();
    checked->finish_checking();
  }
  return read_imatrix(source);
}

// A size calibrates by itself where it can.
bool calibrates_all(const QuantizeRequest& request) {
  return request.calibration.text ||
         (request.size.is_given() && request.imatrix.empty() && !find_engine().empty());
}

void warn_of_no_calibration(const QuantizeRequest& request, const Order& order,
                            std::vector<std::string>& warnings) {
  if (request.size.is_given())
    warnings.push_back(fmt::format(
        "{}, so sensitivity was not measured: the types are chosen by weight error alone.",
        request.imatrix.empty() ? "weigh-engine is missing" : "--imatrix stands in for calibration"));
  if (order.saved && order.saved->is_calibrated)
    warnings.emplace_back("This recipe was made with calibration. Add --calibrate for the same quality.");
}

Tuning calibrate_source(const QuantizeRequest& request, Source& source, bool has_other_readers,
                        std::vector<std::string>& warnings) {
  const CalibrationOptions options = request.calibration.options(request.run.threads);
  const bool is_reduced = is_reduced_baseline(request.calibration.baseline);
  const std::uint64_t cached_bytes =
      reference_bytes(source, is_reduced) + calibration_bytes(source.model.architecture);
  if (request.states_cost) {
    request.monitor.announce(
        Stage::kPlanning,
        fmt::format("{} effort takes about {} and {} in the cache, unless it is there already",
                    options.effort.name,
                    format_duration(seconds_to_tune(source.model, options, request.size.is_given())),
                    format_bytes(cached_bytes)));
  }
  require_engine();
  require_room_to_run(source, is_reduced);
  require_enough_text(source, options, request.pre_tokenizer, request.monitor);
  // Otherwise the outputs are made from the GGUF that is run.
  if (has_other_readers || is_reduced) keep_for_rereading(source, cached_bytes, request.monitor, warnings);
  return {source, options, {is_reduced, request.pre_tokenizer, request.run, request.monitor}, warnings};
}

}  // namespace

Tunings::Tunings(const QuantizeRequest& request, const Order& order, Source& source,
                 std::vector<std::string>& warnings)
    : is_for_all_(calibrates_all(request)) {
  const bool is_wanted = is_for_all_ || std::ranges::any_of(order.targets, &Target::needs_calibration);
  if (!is_wanted) warn_of_no_calibration(request, order, warnings);
  if (!is_for_all_) plain_ = Tuning(open_imatrix(request));
  if (is_wanted && (!request.dry_run || request.size.is_given()))
    calibrated_ =
        calibrate_source(request, source, std::ranges::any_of(order.targets, &Target::is_folder), warnings);
}

}  // namespace weigh
