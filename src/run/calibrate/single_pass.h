// Takes a text through the 16-bit model once, and stores the factor of each matrix's Hessian.
#pragma once

#include <cstdint>

#include "base/core/monitor.h"
#include "plan/recipe/layout.h"
#include "run/calibrate/calibration.h"
#include "run/calibrate/kept_sums.h"
#include "run/runner/engine.h"

namespace weigh {

// Whether each expert is reached by enough of the tokens for a Hessian of its own.
bool fills_hessians(const Architecture& architecture, std::uint64_t tokens, std::uint64_t width);

// For the Hessians of one pass on the CPU. Factoring takes as much again.
std::uint64_t hessian_limit(const CalibrationOptions& options);
// The bytes that the sums of one pass may take where the model runs.
std::uint64_t room_for_sums(const Engine& engine, const Calibration& calibration);

InputStatistics run_single_pass(Engine& engine, const Runnable& model, const Layout& layout,
                                const Calibration& calibration, const CalibrationOptions& options,
                                const Monitor& monitor);

}  // namespace weigh
