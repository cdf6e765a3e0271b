// Runs a model over a text, and stores the statistics of each matrix's inputs in a folder of the cache:
// the factors of their covariances, and last an imatrix as llama-imatrix writes it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "plan/recipe/layout.h"
#include "run/calibrate/effort.h"
#include "run/runner/engine.h"
#include "run/runner/texts.h"

namespace weigh {

struct CalibrationOptions {
  std::vector<Corpus> texts;
  std::string dataset;  // their name
  Effort effort;
  std::uint64_t memory_bytes = 0;  // for covariances; zero takes a quarter of this machine's
  bool with_factors = true;
  int threads = 0;
};

struct Calibration {
  std::filesystem::path folder;
  std::vector<Window> windows;
  std::optional<TextUse> own_text;

  std::filesystem::path imatrix() const { return folder / "imatrix.gguf"; }
  std::filesystem::path peaks() const { return folder / "peaks"; }
  std::uint64_t tokens() const;
};

// About how many will be run, from the length of the texts.
std::uint64_t calibration_tokens(const CalibrationOptions& options, const Architecture& architecture);
// In tokens of plain running.
std::uint64_t calibration_cost(const CalibrationOptions& options);

// `layout` is that of `model`. Nothing is run that is stored already.
Calibration calibrate_model(const Runnable& model, const Layout& layout, const CalibrationOptions& options,
                            const Monitor& monitor, std::vector<std::string>& warnings);

}  // namespace weigh
