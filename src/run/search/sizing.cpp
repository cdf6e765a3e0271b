#include "run/search/sizing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "base/core/error.h"
#include "base/core/sizes.h"
#include "base/core/units.h"
#include "plan/fit/overhead.h"
#include "plan/fit/plan.h"
#include "plan/fit/quants.h"
#include "plan/fit/setting.h"
#include "plan/recipe/encoding.h"
#include "plan/recipe/layout.h"
#include "plan/recipe/saved_recipe.h"
#include "read/model/architecture.h"
#include "read/model/model.h"

namespace weigh {

std::uint64_t weights_limit(const Model& model, const Setting& setting) {
  const Architecture& architecture = model.architecture;
  if (const std::string obstacle = obstacle_to_planning(architecture); !obstacle.empty())
    fail("the memory that this model needs is not known: {}. Give --size instead of a device.", obstacle);
  const QuantWeights stored = stored_weights(model);
  const auto fits = [&](std::uint64_t bytes) {
    QuantWeights weights = scaled_weights(stored, bytes);
    // A mix may give the embedding next to nothing, so that its staying on the host gains nothing either.
    weights.lookup_bytes = weights.idle_bytes = 0;
    return plan_option(std::move(weights), architecture, setting).fits();
  };
  std::uint64_t low = 0;
  for (std::uint64_t high = checked_add(setting.usable_bytes(), setting.ram_bytes); low < high;) {
    const std::uint64_t middle = high - (high - low) / 2;
    if (fits(middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

std::uint64_t size_budget(const SizingProblem& problem, const SizeRequest& request,
                          std::vector<std::string>& warnings) {
  const auto values = static_cast<double>(problem.layout.values());
  const std::uint64_t budget =
      request.bytes  ? *request.bytes - std::min(*request.bytes, problem.other_bytes)
      : request.bits ? static_cast<std::uint64_t>(*request.bits * values / 8)
                     : weights_limit(problem.model, setting_for(problem.model, request.setting, warnings));
  const auto [least, most] = byte_range(problem.choices);
  if (budget < least) {
    throw Error(
        request.names_device() ? ErrorKind::kAnswerIsNo : ErrorKind::kUsage,
        fmt::format("this model cannot be made smaller than {} ({} bytes, {:.2f} bits per weight). {}",
                    format_bytes(least + problem.other_bytes), format_exact(least + problem.other_bytes),
                    std::ceil(800 * static_cast<double>(least) / values) / 100,
                    request.names_device()
                        ? fmt::format("Only {} fit: `weigh fit` says what would help.", format_bytes(budget))
                        : "Choose a larger size."));
  }
  if (budget > most + most / 100)
    warnings.push_back(fmt::format("The tensors take only {} at their most precise.", format_bytes(most)));
  return budget;
}

std::vector<Encoding> encodings_from(const SavedRecipe& saved, const SizingProblem& problem) {
  require_same_tensors(saved, problem.layout);
  std::vector<Encoding> encodings;
  for (const OutputTensor& tensor : problem.layout.tensors) {
    const EncodingChoices& allowed = problem.choices[encodings.size()];
    encodings.push_back(allowed.encodings.size() == 1 && !allowed.is_unmeasured
                            ? allowed.encodings.front()
                            : saved_encoding(saved, tensor, with_unsearched(allowed.encodings, tensor)));
  }
  return encodings;
}

}  // namespace weigh
