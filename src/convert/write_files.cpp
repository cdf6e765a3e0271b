#include "convert/write_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "codecs/codec.h"
#include "convert/importance.h"
#include "convert/job.h"
#include "convert/pipeline.h"
#include "convert/rounding.h"
#include "convert/source_fingerprint.h"
#include "core/fingerprint.h"
#include "io/output_file.h"
#include "model/model.h"
#include "recipe/encoding.h"
#include "recipe/layout.h"

namespace weigh {
namespace {

// What the encoders make of a fixed sample, so that a release with other encoders starts afresh.
std::uint64_t extend_with_encoders(std::uint64_t fingerprint, const FilePlan& plan) {
  constexpr std::uint32_t kSampleValues = 4096;
  std::vector<float> values;
  std::vector<float> costs;
  for (std::uint32_t i = 1; i <= kSampleValues; ++i) {
    values.push_back(static_cast<float>(i * i * 7919 % 2003) / 1000 - 1);
    costs.push_back(static_cast<float>(1 + i % 7));
  }
  Guide guide(costs);
  std::vector<float> rounded(kSampleValues);
  std::vector<Encoding> seen;
  for (const Destination& destination : plan.destinations) {
    const Encoding& encoding = destination.encoding;
    if (std::ranges::count(seen, encoding) > 0 || !can_encode(encoding.type) ||
        (encoding.group > 0 && kSampleValues % encoding.group != 0))
      continue;
    seen.push_back(encoding);
    if (round_rows(encoding, values, kSampleValues, guide, rounded))
      fingerprint = extend_fingerprint(fingerprint, std::as_bytes(std::span(rounded)));
  }
  return fingerprint;
}

std::deque<OutputFile> open_outputs(const Model& model, const Importance& importance,
                                    std::span<const FilePlan> plans, const WriteOptions& options) {
  std::vector<PlannedFile> files(plans.size());
  std::ranges::transform(plans, files.begin(), &FilePlan::file);
  require_room_for(files, options.overwrite);
  const std::optional<std::uint64_t> source = source_fingerprint(model, options.revision);
  std::deque<OutputFile> outputs;
  for (const FilePlan& plan : plans) {
    std::optional<std::uint64_t> fingerprint;
    if (source)
      fingerprint =
          extend_with_encoders(extend_fingerprint(*source + importance.fingerprint(), plan.header), plan);
    outputs.emplace_back(plan.file.path, plan.file.size, options.overwrite, fingerprint);
  }
  return outputs;
}

}  // namespace

WriteResult write_files(const Model& model, const Layout& layout, const Importance& importance,
                        std::span<const FilePlan> plans, const WriteOptions& options) {
  std::deque<OutputFile> outputs = open_outputs(model, importance, plans, options);
  std::vector<std::vector<Destination>> destinations(layout.tensors.size());
  for (std::size_t k = 0; k < plans.size(); ++k) {
    std::size_t index = plans[k].first_tensor;
    for (const Destination& destination : plans[k].destinations)
      destinations[index++].push_back({&outputs[k], destination.encoding, destination.offsets});
  }
  WriteResult result{.replaced_other_work = std::ranges::any_of(outputs, &OutputFile::replaced_other_work)};
  std::uint64_t unwanted_values = 0;
  for (std::size_t i = 0; i < destinations.size(); ++i)
    (destinations[i].empty() ? unwanted_values : result.values) +=
        element_count(layout.tensors[i].view.shape);
  try {
    result.resumed_values =
        run_pipeline(model, layout, importance, destinations, options.run) - unwanted_values;
  } catch (const UnwritableValue&) {
    for (OutputFile& output : outputs) output.forget_progress();
    throw;
  } catch (const Error& error) {
    if (std::ranges::none_of(outputs, &OutputFile::progress)) throw;
    throw Error(error.kind(),
                fmt::format("{} The work so far is kept: the same command resumes it.", error.what()));
  }
  for (std::size_t k = 0; k < plans.size(); ++k) {
    // Last, so that no loader takes a partial file.
    outputs[k].write(0, std::as_bytes(std::span(plans[k].header)));
    // All reach the disk first, so that they then appear together.
    outputs[k].save_progress(UINT64_MAX);
  }
  for (OutputFile& output : outputs) output.commit();
  return result;
}

}  // namespace weigh
