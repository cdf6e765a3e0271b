// Runs a recipe: fetches ahead, encodes on every core, and writes each part at its known offset.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>

#include "io/output_file.h"
#include "recipe/recipe.h"

namespace weigh {

struct Progress {
  std::uint64_t done_values = 0;
  std::uint64_t total_values = 0;
  std::uint64_t read_bytes = 0;
};

struct RunOptions {
  int threads = 0;  // zero takes every core
  // Called from any thread, one call at a time.
  std::function<void(const Progress&)> on_progress;
  // Setting it, from a signal handler too, ends the run with a kCancelled Error.
  const std::atomic<bool>* cancel = nullptr;
};

// `placed` says where each of the recipe's tensors goes in `output`. The bytes do not depend on the
// number of threads.
void run_recipe(const Model& model, const Recipe& recipe, std::span<const StoredTensor> placed,
                const OutputFile& output, const RunOptions& options);

}  // namespace weigh
