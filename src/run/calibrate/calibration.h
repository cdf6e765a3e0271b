// Chooses the text, runs the model over some of it, and stores the statistics of each matrix's inputs in a
// folder of the cache: the factors of their Hessians, and last an imatrix as llama-imatrix writes it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "run/calibrate/effort.h"
#include "run/runner/reference.h"
#include "run/runner/texts.h"

namespace weigh {

struct CalibrationOptions {
  std::vector<Corpus> texts;
  std::string dataset;  // their name
  Effort effort;
  std::uint64_t memory_bytes = 0;  // for Hessians; zero takes a quarter of this machine's
  bool with_factors = true;
  int threads = 0;
  std::uint64_t tokens = 0;     // in place of the effort's
  bool is_effort_open = false;  // to estimate_cost's choice
};

// What a calibration asks for. The text may have fewer tokens.
struct TextAmounts {
  std::uint64_t single_pass = 0;
  std::uint64_t sequence = 0;  // zero without one
  bool is_sampled = false;     // where the built-in text ends

  std::uint64_t most() const { return std::max(single_pass, sequence); }
};
TextAmounts wanted_amounts(const CalibrationOptions& options, const Architecture& architecture);

struct Calibration {
  std::filesystem::path folder;
  std::vector<Window> windows;   // of the single pass
  std::vector<Window> sequence;  // empty unless the matrices are rounded in sequence
  std::size_t held_out = 0;      // its last so many, to which nothing is fitted
  std::optional<TextUse> own_text;
  std::uint64_t hessian_limit = 0;  // in bytes

  std::filesystem::path imatrix() const { return folder / "imatrix.gguf"; }
  std::filesystem::path peaks() const { return folder / "peaks"; }
  std::uint64_t tokens() const { return tokens_in(sequence.empty() ? windows : sequence); }
  std::size_t fitted() const { return sequence.size() - held_out; }
};

// About how many tokens the texts have, from their length.
std::uint64_t given_tokens(const CalibrationOptions& options);

// Nothing is run that is stored already.
Calibration calibrate_model(const Reference& reference, const CalibrationOptions& options,
                            const ReferenceRequest& request, std::vector<std::string>& warnings);

}  // namespace weigh
