// What would make a quant worse than its name promises, so that weigh stops unless the user allows it.
// `quantize` stops for these, and `fit` prints the --allow that its commands need.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "plan/recipe/recipe.h"
#include "plan/recipe/targets.h"
#include "read/source/source.h"

namespace weigh {

struct Concern {
  Allowance allowance;
  std::string text;  // the cause and the better way, in sentences
};

// What is to be made of a source.
struct Intent {
  bool is_gguf = false;
  bool with_projector = false;
  bool rounds_quantized_weights = false;  // if the source has any
};

std::vector<Concern> concerns_of(const Source& source, const Intent& intent);

// False if each weight that is quantized already is copied, or becomes floats.
bool rounds_quantized_weights(const Model& model, const Recipe& recipe);

// Why weigh cannot vouch that loaders read this folder rightly, as a phrase. Empty if it can.
std::string doubt_of_folder(const Model& model, const Target& target);

// That doubt, and what only vLLM reads rightly.
std::vector<Concern> concerns_of_folder(const Model& model, const Target& target);

// Throws a usage Error for those that the source's user has not allowed, and warns of the others. A run that
// `writes` nothing only warns.
void heed(std::span<const Concern> concerns, const Source& source, bool writes,
          std::vector<std::string>& warnings);

// " --allow requantize,approximation", or nothing.
std::string allow_option(const std::set<Allowance>& allowances);

}  // namespace weigh
