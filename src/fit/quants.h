// The weights of each quant that a model has or could have, by where a runtime would put them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "model/census.h"
#include "model/model.h"
#include "recipe/recipe.h"
#include "recipe/runtime.h"

namespace weigh {

struct QuantWeights {
  std::string quant;
  std::string path;         // of a file that exists already
  bool is_stored = false;   // the source as it is
  bool is_written = true;   // weigh can make it
  bool is_common = true;    // worth a row by default
  bool is_runnable = true;  // by the runtime that was asked for

  std::uint64_t bytes = 0;
  std::uint64_t values = 0;
  std::uint64_t lookup_bytes = 0;           // embedding tables that no head shares: a token reads one row
  std::vector<std::uint64_t> layer_bytes;   // experts included
  std::vector<std::uint64_t> expert_bytes;  // routed ones, by layer
  std::uint64_t idle_bytes = 0;             // towers and MTP
  std::vector<NamedTally> types;
  std::string obstacle;            // why weigh cannot write this folder
  std::uint64_t mtp_layers = 0;    // which -ngl counts too
  bool is_native = false;          // the model was trained for this form
  Scheme scheme = Scheme::kPlain;  // of a stored folder's packed weights
  // vLLM can cut every matrix, and its groups, only among a number of cards that divides this. Zero for any.
  std::uint64_t split_unit = 0;
  bool has_blocks = false;  // scales for 128 rows at a time

  // The -ngl that puts all of it on a GPU.
  std::uint64_t all_layers() const { return layer_bytes.size() + mtp_layers + 1; }
  double bits_per_weight() const {
    return 8.0 * static_cast<double>(bytes) / static_cast<double>(std::max<std::uint64_t>(values, 1));
  }
};

QuantWeights stored_weights(const Model& model);
QuantWeights recipe_weights(const Model& model, const Recipe& recipe);

// What a formula's model takes with its experts in MXFP4.
QuantWeights mxfp4_weights(const Model& model);

// Of a quant like `known` that has `bytes` in all.
QuantWeights scaled_weights(QuantWeights known, std::uint64_t bytes);

struct PossibleQuants {
  std::vector<QuantWeights> quants;  // from the most precise to the least
  std::string why_estimated;         // empty when they are exact
};
// Every target that `runtime` runs.
PossibleQuants possible_quants(const Model& model, Runtime runtime, bool keeps_mtp = true);

}  // namespace weigh
