#include "read/adapter/products.h"

#include <algorithm>
#include <utility>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/families/common/family.h"
#include "read/model/addresses.h"

namespace weigh {
namespace {

bool interleaves(const Model& model) {
  return family_of(model.config).expert_order == ExpertOrder::kInterleaved;
}

// PEFT: down [experts * rank, inputs], and up [outputs, rank * experts].
bool read_peft_shapes(const Shape& down, const Shape& up, LowRankProduct& product) {
  LowRankTerm& term = product.term;
  if (down.size() != 2 || up.size() != 2 || down[0] != up[1] || term.matrices == 0 ||
      down[0] % term.matrices != 0)
    return false;
  term.rank = down[0] / term.matrices;
  term.outputs = up[0];
  product.inputs = down[1];
  term.by_input = {term.by_input.tensor, 0, term.rank * down[1], 1, down[1]};
  term.by_output = {term.by_output.tensor, 0, 1, up[1], term.matrices};
  return true;
}

// mlx-lm, for experts: down [experts, rank, inputs], and up [experts, outputs, rank].
bool read_mlx_stack_shapes(const Shape& down, const Shape& up, LowRankProduct& product) {
  LowRankTerm& term = product.term;
  if (down.size() != 3 || up.size() != 3 || down[0] != term.matrices || up[0] != down[0] || down[1] != up[2])
    return false;
  term.rank = down[1];
  term.outputs = up[1];
  product.inputs = down[2];
  term.by_input = {term.by_input.tensor, 0, down[1] * down[2], 1, down[2]};
  term.by_output = {term.by_output.tensor, 0, up[1] * up[2], up[2], 1};
  return true;
}

// mlx-lm: down [inputs, rank], and up [rank, outputs]. An embedding's inputs are its rows.
bool read_mlx_shapes(const Shape& down, const Shape& up, const Weight& target, LowRankProduct& product) {
  LowRankTerm& term = product.term;
  if (down.size() != 2 || up.size() != 2 || down[1] != up[0]) return false;
  term.rank = down[1];
  term.outputs = up[1];
  product.inputs = down[0];
  term.by_input = {term.by_input.tensor, 0, 0, term.rank, 1};
  term.by_output = {term.by_output.tensor, 0, 0, 1, up[1]};
  if (target.role.group == Group::kEmbedding && row_count(target.shape) == down[0] &&
      !contains(target.name, "proj") && !contains(target.name, "gate")) {
    std::swap(term.by_input, term.by_output);
    std::swap(term.outputs, product.inputs);
  }
  return true;
}

// Makes a term for a fused gate and up projection one for `half` of it.
void take_half(const Model& model, Half half, LowRankTerm& term) {
  term.outputs /= 2;
  if (half == Half::kUp)
    term.by_output.start += term.by_output.step * (interleaves(model) ? 1 : term.outputs);
  if (interleaves(model)) term.by_output.step *= 2;
}

// Moves a term for `half` to its place in a fused weight.
void place_half(const Model& model, Half half, LowRankTerm& term) {
  if (half == Half::kUp) term.first_output = interleaves(model) ? 1 : term.outputs;
  if (interleaves(model)) term.output_step = 2;
}

}  // namespace

LowRankProduct read_product(const Model& model, const Adapter& adapter, const std::string& name,
                            const Change& change, const Weight& target) {
  if (change.down == kNoTensor || change.up == kNoTensor)
    fail("the adapter has only half of its pair for {}. Save it again.", name);
  const Address address = address_of(name);
  LowRankProduct product{
      name,
      {.by_output = {change.up}, .by_input = {change.down}, .first_matrix = address.expert.value_or(0)}};
  product.is_stack = address.is_routed && !address.expert;
  if (product.is_stack && model.config.family == nullptr)
    fail(
        "weigh does not know how this model type stores the experts that the adapter's {} changes. Merge the "
        "adapter with its own library.",
        name);
  if (product.is_stack) product.term.matrices = model.architecture.experts;

  const Shape& down = model.checkpoint.tensors[change.down].shape;
  const Shape& up = model.checkpoint.tensors[change.up].shape;
  const bool is_sound = !adapter.is_mlx()  ? read_peft_shapes(down, up, product)
                        : product.is_stack ? read_mlx_stack_shapes(down, up, product)
                                           : read_mlx_shapes(down, up, target, product);
  if (!is_sound || element_count(down) == 0 || element_count(up) == 0)
    fail(
        "the adapter's pair for {} is {} and {}, which make no matrix of this model. Name the model that the "
        "adapter was trained on.",
        name, format_shape(down), format_shape(up));

  // A parameter's pattern is matched against its whole name, and a module's without ".weight".
  const bool is_parameter =
      std::ranges::any_of(adapter.settings["target_parameters"].items(),
                          [&](const JsonNode& trained) { return names_module(trained.text(), name); });
  product.term.scale = adapter.scale_of(is_parameter ? name : module_of(name), product.term.rank);
  return product;
}

bool is_stored_transposed(const Model& model, const Adapter& adapter, const Weight& weight) {
  if (model.config.family == nullptr)
    return adapter.settings["fan_in_fan_out"].flag_or(false) && weight.role.layer != kNoLayer;
  if (weight.shape.size() == 3) return is_turned(model.config, weight);
  const std::string_view mark = model.config.family->folder.transposed_matrices;
  return !mark.empty() && contains(weight.name, mark) && !model.config.form.by_mlx;
}

std::optional<LowRankTerm> term_for(const Model& model, const LowRankProduct& product, const Weight& weight,
                                    bool is_transposed) {
  const Half changed = address_of(product.name).half;
  const Address stored = address_of(weight.name);
  LowRankTerm term = product.term;
  if (changed != stored.half && changed != Half::kBoth && stored.half != Half::kBoth) return std::nullopt;
  if (stored.expert) {
    const std::uint64_t matrix = *stored.expert - term.first_matrix;
    if (matrix >= term.matrices) return std::nullopt;
    for (FactorPlace* place : {&term.by_output, &term.by_input}) place->start += matrix * place->matrix_step;
    term.first_matrix = 0;
    term.matrices = 1;
  }
  Shape expected = {term.outputs, product.inputs};
  if (changed == Half::kBoth && stored.half != Half::kBoth) {
    take_half(model, stored.half, term);
    expected[0] = term.outputs;
  } else if (changed != stored.half) {
    place_half(model, changed, term);
    expected[0] *= 2;
  }
  if (is_transposed) std::swap(expected[0], expected[1]);
  if (stored.is_routed && !stored.expert && weight.shape.size() == 3)
    expected.insert(expected.begin(), std::max(weight.shape[0], term.first_matrix + term.matrices));
  if (expected != weight.shape)
    fail(
        "the adapter's change to {} is {}, but that weight is {}. Name the model that the adapter was "
        "trained on.",
        weight.name, format_shape(expected), format_shape(weight.shape));
  return term;
}

}  // namespace weigh
