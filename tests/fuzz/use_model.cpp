#include "use_model.h"

#include <cstdlib>
#include <memory>
#include <vector>

#include "plan/fit/plan.h"
#include "plan/fit/quants.h"
#include "plan/recipe/folder_recipe.h"
#include "plan/recipe/gguf_metadata.h"
#include "plan/recipe/gguf_output.h"
#include "read/decode/rows.h"
#include "read/decode/view_reader.h"
#include "read/families/common/formula_check.h"
#include "read/model/census.h"
#include "read/model/folding.h"
#include "read/model/weights.h"

namespace weigh {
namespace {

// Beyond these a model is only slow, and would starve the search.
constexpr std::size_t kMostWeights = 300;
constexpr std::uint64_t kMostValues = 1 << 16;

void plan(const Model& model, QuantWeights weights, Runtime runtime) {
  if (obstacle_to_planning(model.architecture).empty())
    plan_option(std::move(weights), model.architecture, {{8192, 1, runtime}, {"card", 8 * kGiB}, 64 * kGiB});
}

void read_first_rows(const Model& model, const View& view) {
  if (element_count(view.shape) == 0 || element_count(view.shape) > kMostValues) return;
  for (const Piece& piece : view.pieces) require_readable(model, model.weights[piece.weight]);
  std::vector<float> values(rows_per_piece(view) * row_length(view.shape));
  read_view(model, view, {0, rows_per_piece(view)}, values);
}

}  // namespace

void count_and_plan(const Model& model) {
  const Census census = take_census(model);
  std::uint64_t parameters = 0;
  for (const NamedTally& group : census.groups) parameters += group.tally.parameters;
  if (parameters != census.parameters.total) std::abort();
  if (model.weights.size() > kMostWeights || model.architecture.experts > kMostWeights) return;
  compare_with_formula(model);
  fold_weights(model);
  allow_refusal([&] { plan(model, stored_weights(model), Runtime::kLlamaCpp); });
  allow_refusal([&] {
    const Recipe recipe = make_recipe(std::make_shared<Layout>(gguf_layout(model)), find_target("Q4_K_M"));
    plan(model, recipe_weights(model, recipe), Runtime::kLlamaCpp);
    plan_gguf_files(recipe, inherited_metadata(model), "m.gguf", 0);
  });
  allow_refusal([&] { make_recipe(std::make_shared<Layout>(estimated_layout(model)), find_target("Q2_K")); });
  if (model.checkpoint.format == Format::kGguf) return;
  for (const char* name : {"int4", "mlx-4bit"}) {
    const Target& target = *find_folder_target(name);
    allow_refusal([&] {
      make_folder_recipe(model, std::make_shared<Layout>(folder_layout(model, target.runtime)), target);
      plan(model, stored_weights(model), target.runtime);
    });
  }
}

void decode_weights(Model& model) {
  if (model.weights.size() > kMostWeights || model.checkpoint.files.empty()) return;
  read_hidden_shapes(model);
  for (std::uint32_t i = 0; i < model.weights.size(); ++i)
    allow_refusal([&] { read_first_rows(model, whole_view(model.weights[i], i)); });
  for (const OutputTensor& tensor : gguf_layout(model).tensors) read_first_rows(model, tensor.view);
}

}  // namespace weigh
