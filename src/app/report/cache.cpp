#include "app/report/cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>

#include "app/report/json_output.h"
#include "base/cache/bound.h"
#include "base/cache/kinds.h"
#include "base/core/error.h"
#include "read/hub/settings.h"

namespace weigh {

namespace fs = std::filesystem;

CacheReport manage_cache(const CacheRequest& request) {
  for (const std::string& name : request.cleared) {
    if (name != "all" && std::ranges::count(kCacheKinds, name, &CacheKind::name) == 0)
      fail_usage(
          "the cache has no '{}'. Choose from all, headers, models, baselines, results, calibration, walks, "
          "corrections, roundings.",
          name);
  }
  CacheReport report{weigh_cache_folder()};
  // Only our own folders: WEIGH_CACHE may hold other things.
  for (const CacheKind& kind : kCacheKinds) {
    CacheUsage& usage = report.kinds.emplace_back(CacheUsage{kind});
    usage.is_cleared = std::ranges::any_of(
        request.cleared, [&](const std::string& name) { return name == "all" || name == kind.name; });
    // A job takes a missing factor or correction for one that was never made.
    if (usage.is_cleared && (kind.name == kCalibrationCache.name || kind.name == kCorrectionCache.name) &&
        is_cache_in_use()) {
      usage.is_cleared = false;
      report.warnings.push_back(fmt::format(
          "'{}' is kept, since a running job may need it. Clear it once that has ended.", kind.name));
    }
    const DiskUse use = disk_use(kind);
    usage.files = use.files;
    usage.bytes = use.bytes;
    for (const fs::path& folder : cache_paths(kind)) {
      std::error_code error;
      if (usage.is_cleared && (fs::remove_all(folder, error), error))
        fail("cannot clear {}: {}. Check its permissions.", folder.string(), error.message());
    }
  }
  report.limit_bytes = cache_limit();
  return report;
}

std::string to_json(const CacheReport& report) {
  Json::Value root;
  root["folder"] = report.folder;
  std::uint64_t kept = 0;
  for (const CacheUsage& usage : report.kinds) {
    Json::Value& object = root["kinds"][std::string(usage.kind.name)];
    object["files"] = json(usage.files);
    object["bytes"] = json(usage.bytes);
    object["cleared"] = usage.is_cleared;
    kept += usage.is_cleared ? 0 : usage.bytes;
  }
  root["bytes"] = json(kept);
  root["limit_bytes"] = json(report.limit_bytes);
  return finish_json(std::move(root), report.warnings);
}

}  // namespace weigh
