#include "write/convert/passes.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/core/fingerprint.h"
#include "base/io/output_file.h"
#include "read/source/fingerprint.h"
#include "write/convert/fingerprints.h"
#include "write/convert/source_check.h"

namespace weigh {
namespace {

// Progress counts in an order, which for a later track the tracks before it have set. The source's order is
// set by all tracks together, and for a part by which files it has.
void bind_to_order(Pass& pass) {
  std::uint64_t order = 0;
  for (FileGroup& group : pass.groups) {
    for (const PlacedFile& file : group)
      order = extend_fingerprint(order, std::to_string(file.fingerprint.value_or(0)));
    for (PlacedFile& file : group) {
      if (file.fingerprint && &group != &pass.groups.front())
        file.fingerprint = extend_fingerprint(*file.fingerprint, std::to_string(order));
    }
  }
  if (!pass.is_checked) return;
  const bool is_alone = pass.groups.size() == 1 && !conversion_of(pass.groups.front()).output.part;
  for (FileGroup& group : pass.groups) {
    for (PlacedFile& file : group) {
      if (file.fingerprint)
        file.fingerprint =
            extend_fingerprint(*file.fingerprint, fmt::format("source order {}", is_alone ? 0 : order));
    }
  }
}

bool has_saved_progress(const FileGroup& group) {
  return std::ranges::any_of(group, [](const PlacedFile& file) {
    return file.fingerprint && saved_fingerprint(file.workplace->path_of(*file.plan)) == file.fingerprint;
  });
}

}  // namespace

std::vector<FileGroup> group_files(std::span<const Conversion> conversions,
                                   const std::deque<Workplace>& workplaces) {
  std::vector<FileGroup> groups;
  for (std::size_t i = 0; i < conversions.size(); ++i) {
    const Conversion& conversion = conversions[i];
    const std::optional<std::uint64_t> source = source_fingerprint(*conversion.source);
    for (const TensorFile& file : conversion.output.own_files()) {
      if (groups.empty() || conversion_of(groups.back()).importance != conversion.importance)
        groups.emplace_back();
      groups.back().push_back(
          {&conversion, &workplaces[i], &file, content_fingerprint(source, conversion, file)});
    }
  }
  return groups;
}

std::vector<Pass> plan_passes(std::vector<FileGroup> groups) {
  std::vector<Pass> passes;
  for (FileGroup& group : groups) {
    const Source* source = conversion_of(group).source;
    auto pass = std::ranges::find(
        passes, source, [](const Pass& other) { return conversion_of(other.groups.front()).source; });
    const bool is_checked = has_hashes(source->model);
    // Progress that was saved while the track ran first, or alone, counts in the track's own order.
    if (pass == passes.end() || (!is_checked && has_saved_progress(group)))
      pass = passes.insert(passes.end(), {.is_checked = is_checked});
    pass->groups.push_back(std::move(group));
  }
  std::ranges::for_each(passes, bind_to_order);
  return passes;
}

std::optional<std::uint64_t> run_fingerprint(std::span<const FileGroup> groups) {
  std::uint64_t fingerprint = 0;
  for (const FileGroup& group : groups) {
    for (const PlacedFile& file : group) {
      if (!file.fingerprint) return std::nullopt;
      fingerprint = extend_fingerprint(fingerprint, std::to_string(*file.fingerprint));
    }
  }
  return fingerprint;
}

}  // namespace weigh
