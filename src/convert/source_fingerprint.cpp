#include "convert/source_fingerprint.h"

#include <fmt/format.h>

#include <optional>
#include <string>

#include "core/fingerprint.h"
#include "core/text.h"
#include "formats/checkpoint.h"
#include "model/model.h"

namespace weigh {

std::optional<std::uint64_t> source_fingerprint(const Model& model, const std::string& revision) {
  std::uint64_t fingerprint = extend_fingerprint(0, model.config.root.dump());
  for (const WeightFile& file : model.checkpoint.files) {
    // An adapter is no part of the commit.
    const bool is_pinned = !revision.empty() && !contains(file.path, "adapter");
    const std::string version = is_pinned ? revision : file.source->version();
    if (version.empty()) return std::nullopt;
    fingerprint =
        extend_fingerprint(fingerprint, fmt::format("{} {} {}", file.path, file.source->size(), version));
  }
  for (const Weight& weight : model.weights) {
    if (weight.update) fingerprint = extend_fingerprint(fingerprint, fmt::format("{}", weight.update->scale));
  }
  return fingerprint;
}

}  // namespace weigh
