// Turns a wish for a size, or a saved recipe, into each tensor's encoding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/fit/plan.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "plan/recipe/saved_recipe.h"
#include "read/model/model.h"
#include "run/search/choices.h"
#include "run/search/size_request.h"

namespace weigh {

// The largest weights that fit, whatever their mix.
std::uint64_t weights_limit(const Model& model, const Setting& setting);

struct SizingProblem {
  const Model& model;
  const Layout& layout;
  std::vector<EncodingChoices> choices;
  std::uint64_t other_bytes = 0;  // headers and small files, at most
};

// For the tensors. Throws if they cannot be made that small.
std::uint64_t size_budget(const SizingProblem& problem, const SizeRequest& request,
                          std::vector<std::string>& warnings);

std::vector<Encoding> encodings_from(const SavedRecipe& saved, const SizingProblem& problem);

}  // namespace weigh
