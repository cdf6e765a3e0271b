// The kinds of things that weigh keeps between runs. All of them can be made again.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

namespace weigh {

// One folder of the cache. Its name ends in the version of what it holds.
struct CacheKind {
  std::string_view name;
  std::string_view folder;
  std::string_view holds;
};

inline constexpr CacheKind kHeaderCache{"headers", "headers-v1", "headers of remote files"};
inline constexpr CacheKind kModelCache{"models", "models-v1", "models to run, or to read again"};
inline constexpr CacheKind kBaselineCache{"baselines", "baselines-v1", "baselines' predictions"};
inline constexpr CacheKind kResultCache{"results", "results-v1", "candidates' scores and answers"};
inline constexpr CacheKind kCalibrationCache{"calibration", "calibration-v1",
                                             "input statistics and sensitivities"};
inline constexpr CacheKind kCorrectionCache{"corrections", "corrections-v1",
                                            "changes that make up for rounding"};
inline constexpr CacheKind kRoundingCache{"roundings", "roundings-v1", "tensors that a search has rounded"};
inline constexpr CacheKind kWalkCache{"walks", "walks-v1", "hidden states of unfinished runs"};
inline constexpr std::array kCacheKinds{kHeaderCache,      kModelCache, kBaselineCache,   kResultCache,
                                        kCalibrationCache, kWalkCache,  kCorrectionCache, kRoundingCache};

// WEIGH_CACHE, or weigh/ in XDG_CACHE_HOME.
std::string weigh_cache_folder();
std::filesystem::path cache_path(const CacheKind& kind);

}  // namespace weigh
