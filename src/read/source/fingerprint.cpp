#include "read/source/fingerprint.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "base/cache/store.h"
#include "base/core/fingerprint.h"
#include "base/core/text.h"

namespace weigh {

std::string file_version(const Source& source, const WeightFile& file) {
  // An adapter is no part of the commit, and a file in the Hugging Face cache may have been altered.
  const std::vector<WeightFile>& files = source.model.checkpoint.files;
  const bool is_pinned = !source.revision.empty() && file.source->is_remote() &&
                         &file < files.data() + files.size() - source.adapter_files;
  return is_pinned ? source.revision : file.source->version();
}

std::optional<std::uint64_t> source_fingerprint(const Source& source) {
  const Model& model = source.model;
  std::uint64_t fingerprint =
      extend_fingerprint(0, model.config.root.dump() + model.checkpoint.quantization.dump());
  for (const WeightFile& file : model.checkpoint.files) {
    const std::string version = file_version(source, file);
    if (version.empty()) return std::nullopt;
    fingerprint =
        extend_fingerprint(fingerprint, fmt::format("{} {} {}", file.path, file.source->size(), version));
  }
  for (const Weight& weight : model.weights) {
    if (!weight.update) continue;
    const Update& update = *weight.update;
    std::string steps =
        fmt::format("{} {} {} {} {} {} {}", weight.name, update.new_rows, update.is_transposed, update.addend,
                    update.addend_scale, update.magnitude, fmt::join(update.replaced_rows, ","));
    for (const LowRankTerm& term : update.terms) steps += fmt::format(" {} {}", term.rank, term.scale);
    fingerprint = extend_fingerprint(fingerprint, steps);
  }
  return fingerprint;
}

std::string identity_of(const Source& source) {
  const ByteSource& first = *source.model.checkpoint.files.front().source;
  const bool is_local = source.revision.empty() && !first.is_remote();
  std::error_code ignored;
  return make_key(
      {is_local ? std::filesystem::weakly_canonical(first.name(), ignored).string() : source.label,
       std::to_string(source_fingerprint(source).value_or(source.opened_at))});
}

}  // namespace weigh
