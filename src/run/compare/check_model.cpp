#include "run/compare/check_model.h"

#include <algorithm>
#include <optional>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/network_hooks.h"
#include "read/formats/weight_sets.h"
#include "read/source/weights.h"
#include "run/compare/accounting.h"
#include "run/compare/checks.h"

namespace weigh {
namespace {

std::optional<Source> open_original(const Location& location, const Model& model,
                                    const CheckRequest& request) {
  try {
    Source original = open_located(location);
    if (is_adapter(original) && !contains(model.checkpoint.set.path, "adapter_model"))
      original = open_weights({request.against, "", request.source.network}, {.monitor = request.monitor});
    // Of several quants, none is the others' original.
    if (!original.model.checkpoint.files.empty() && !is_quantized(original.model) &&
        may_come_from(model, original.model))
      return original;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
  }
  return std::nullopt;
}

// Gives the original, if one was named.
std::optional<Source> add_data_checks(const Source& source, const CheckRequest& request,
                                      std::vector<Check>& checks) {
  const Location against =
      request.against.empty() ? Location() : locate(request.against, "", request.source.network);
  std::optional<Source> original =
      against.files ? open_original(against, source.model, request) : std::nullopt;
  // A quant's shards may have the names of its original's, and never their hashes.
  const bool is_quant =
      original && is_quantized(source.model) && source.model.checkpoint.format != Format::kGguf;
  checks.push_back({"sha256", check_hashes(source, is_quant ? nullptr : against.files.get(),
                                           original.has_value(), request.monitor)});
  checks.push_back({"values", check_values(source.model, request.monitor)});
  if (original)
    checks.push_back({"original", check_against_original(source.model, original->model, request.monitor)});
  return original;
}

}  // namespace

CheckReport check_model(const Source& source, const CheckRequest& request) {
  const Checkpoint& checkpoint = source.model.checkpoint;
  if (checkpoint.files.empty())
    fail_usage("{} has no weight files to check. Name the model's folder or its Hub repository.",
               source.label);
  CheckReport report{
      source.label,
      source.revision,
      {{"structure", check_structure(checkpoint)},
       {"index", check_index(checkpoint)},
       {"config",
        check_config(source.model, request.with_data ? Thoroughness::kWhole : Thoroughness::kSampled,
                     request.monitor)}},
      source.warnings};
  std::erase_if(report.warnings, [&](const std::string& warning) {
    return std::ranges::count(checkpoint.index_faults, warning) > 0;
  });
  std::ranges::move(check_tokenizer(source), std::back_inserter(report.checks));
  std::optional<Source> original;
  if (request.with_data) {
    original = add_data_checks(source, request, report.checks);
  } else {
    for (const char* name : {"sha256", "values"})
      report.checks.push_back({name, {Outcome::kSkip, "needs --data"}});
  }
  if (std::optional<Finding> ends = check_text_ends(source, original ? &*original : nullptr))
    report.checks.push_back({"text_ends", *std::move(ends)});
  return report;
}

std::vector<std::string> weight_files_to_check(const Location& location) {
  if (!location.file.empty() || !location.quant.empty() || !location.files->list()) return {};
  const std::vector<ListedSet> sets = find_weight_sets(*location.files->list());
  const auto is_gguf = [](const ListedSet& listed) { return to_lower(listed.set.path).ends_with(".gguf"); };
  if (std::ranges::count_if(sets, is_gguf) < 2) return {};
  std::vector<std::string> files;
  for (const ListedSet& listed : sets) {
    if (files.empty() || is_gguf(listed)) files.push_back(listed.set.path);
  }
  return files;
}

CheckReport check_each(const Location& location, const std::vector<std::string>& files,
                       const CheckRequest& request) {
  CheckReport report{location.label, location.revision};
  for (const std::string& file : files) {
    Location one = location;
    one.file = file;
    CheckReport own;
    try {
      own = check_model(open_located(one), request);
    } catch (const NetworkError&) {
      throw;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;
      own.checks = {{"structure", {Outcome::kFail, error.what()}}};
    }
    for (Check& check : own.checks)
      report.checks.push_back({std::move(check.name), std::move(check.finding), file});
    std::ranges::move(own.warnings, std::back_inserter(report.warnings));
  }
  remove_repeats(report.warnings);
  return report;
}

}  // namespace weigh
