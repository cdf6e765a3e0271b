// The kinds of things that weigh keeps between runs. All of them can be made again.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace weigh {

// One folder of the cache, "NAME-vVERSION". Raise the version when its entries get another format or method.
struct CacheKind {
  std::string_view name;
  int version;
  std::string_view holds;
};

inline constexpr CacheKind kHeaderCache{"headers", 2, "headers of remote files"};
inline constexpr CacheKind kModelCache{"models", 1, "models to run, or to read again"};
inline constexpr CacheKind kBaselineCache{"baselines", 1, "baselines' predictions"};
inline constexpr CacheKind kResultCache{"results", 1, "candidates' scores and answers"};
inline constexpr CacheKind kCalibrationCache{"calibration", 2, "input statistics and sensitivities"};
inline constexpr CacheKind kCorrectionCache{"corrections", 1, "changes that make up for rounding"};
inline constexpr CacheKind kRoundingCache{"roundings", 1, "tensors that a search has rounded"};
inline constexpr CacheKind kWalkCache{"walks", 2, "hidden states of unfinished runs"};
inline constexpr std::array kCacheKinds{kHeaderCache,      kModelCache, kBaselineCache,   kResultCache,
                                        kCalibrationCache, kWalkCache,  kCorrectionCache, kRoundingCache};

// WEIGH_CACHE, or weigh/ in XDG_CACHE_HOME.
std::string weigh_cache_folder();
std::filesystem::path cache_path(const CacheKind& kind);
// With those of lower versions, which are never read, but are counted, trimmed and cleared.
std::vector<std::filesystem::path> cache_paths(const CacheKind& kind);

}  // namespace weigh
