// Rounds one output's matrices at a site, stores their codes and scales, and puts them into the rounded
// stream.
#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "base/core/monitor.h"
#include "run/calibrate/twins.h"
#include "run/runner/walk.h"
#include "write/rounding/correction.h"
#include "write/rounding/importance.h"

namespace weigh {

struct RoundingPlace {
  const Model& model;  // of the twins' layout
  std::filesystem::path folder;
  const Monitor& monitor;
};

// Both are asked in order, and for the experts after the others.
struct SiteInputs {
  // The fitted and the held-out moments of each of the site's Hessians.
  std::function<std::pair<Moments, Moments>(std::uint64_t matrix)> moments_of;
  // Of the rows that each of the site's `experts` takes.
  std::function<Hessian(std::uint64_t expert)> hessian_of;
};

// Without a walk, no stream runs the result.
void round_site(const RoundingPlace& place, const InputSite& site, std::span<const Twin* const> twins,
                const SiteInputs& inputs, Walk* walk);

// A table is looked up before anything runs, so it is rounded as the single pass says.
void round_table(const RoundingPlace& place, const Twin& twin, const Importance& importance);

}  // namespace weigh
