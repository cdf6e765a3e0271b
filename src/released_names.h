// Names of earlier releases, for the programs that were written against them.
#pragma once

#include "cache/kinds.h"
#include "families/common/interpret.h"
#include "recipe/folder_recipe.h"
#include "report/cache.h"
#include "source/weights.h"

namespace weigh {

using Shelf = CacheKind;
using ShelfUsage = CacheUsage;
inline constexpr const CacheKind& kHeaderShelf = kHeaderCache;
inline constexpr const CacheKind& kModelShelf = kModelCache;
inline constexpr const CacheKind& kBaselineShelf = kBaselineCache;
inline constexpr const CacheKind& kResultShelf = kResultCache;
inline constexpr const CacheKind& kCalibrationShelf = kCalibrationCache;
inline constexpr const auto& kShelves = kCacheKinds;
inline std::filesystem::path shelf_path(const CacheKind& kind) { return cache_path(kind); }

using Duty = TensorCategory;
using FolderRecipe = Recipe;
using FolderTarget = Target;

}  // namespace weigh
