#include "app/quantize/pins.h"

#include <fmt/format.h>

#include "base/cache/store.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "read/hub/locate.h"

namespace weigh {
namespace {

[[noreturn]] void fail_unpinned(const std::string& label, const std::string& remedy) {
  fail_usage(
      "{} may change between one part and the next, and they would then mix two versions. {} To go on as it "
      "is, add --allow {}.",
      label, remedy, allowance_name(Allowance::kUnpinned));
}

void require_pinned_file(const std::string& name, const NetworkHooks& network) {
  if (name.empty() || is_present(name)) return;
  const Location location = locate(name, "", network);
  if (location.revision.empty()) fail_unpinned(location.label, "Download it, and name the copy.");
  if (!contains(name, location.revision))
    fail_unpinned(location.label, fmt::format("Name its commit, as in OWNER/NAME@{}.", location.revision));
}

}  // namespace

void require_pinned_inputs(const QuantizeRequest& request, const Source& source) {
  if (!request.part || request.part->count == 1 || request.dry_run ||
      request.source.allowed.contains(Allowance::kUnpinned))
    return;
  if (source.revision.empty()) {
    if (source.model.checkpoint.files.front().source->is_remote())
      fail_unpinned(source.label,
                    "Name a commit on the Hub with --revision, or download it and name the copy.");
  } else if (source.is_named_by_adapter) {
    fail_unpinned(source.label, fmt::format("Name it with --revision {}, and pass the adapter to --lora.",
                                            source.revision));
  } else if (!contains(request.source.name + ' ' + request.source.revision, source.revision)) {
    fail_unpinned(source.label, fmt::format("Give every part the commit: --revision {}.", source.revision));
  }
  if (source.is_named_by_adapter) require_pinned_file(request.source.name, request.source.network);
  for (const std::string& name : {request.adapter, request.imatrix, request.original})
    require_pinned_file(name, request.source.network);
}

}  // namespace weigh
