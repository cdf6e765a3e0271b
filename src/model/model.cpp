#include "model/model.h"

#include <algorithm>

#include "core/error.h"
#include "model/family.h"

namespace weigh {
namespace {

// A tied head is sometimes stored all the same.
void mark_tied_head(Model& model) {
  if (!model.config.tied()) return;
  for (Weight& head : model.weights) {
    if (head.role.group != Group::kOutputHead || head.shape.size() != 2) continue;
    const bool has_twin = std::ranges::any_of(model.weights, [&](const Weight& weight) {
      return weight.role.group == Group::kEmbedding && weight.shape == head.shape;
    });
    if (has_twin) head.role.standing = Standing::kCopy;
  }
}

}  // namespace

Model interpret(Checkpoint checkpoint) {
  Model model{std::move(checkpoint)};
  model.config = read_config(model.checkpoint.config);
  model.architecture = model.checkpoint.format == Format::kGguf
                           ? architecture_from_gguf(model.checkpoint.metadata)
                           : architecture_from_config(model.config);
  const auto layers = static_cast<std::int32_t>(model.architecture.layers.size());
  model.weights.reserve(model.checkpoint.tensors.size());
  for (const StoredTensor& tensor : model.checkpoint.tensors) {
    Role role = role_of(tensor.name);
    if (layers > 0 && role.layer >= layers) role = {Group::kMtp, role.standing};
    model.weights.push_back(
        {tensor.name, tensor.shape, tensor.bytes, static_cast<std::uint32_t>(model.weights.size()), role});
  }
  mark_tied_head(model);
  return model;
}

Model model_from_formula(const JsonNode& config) {
  const Config parsed = read_config(config);
  if (parsed.family == nullptr) {
    fail("weigh has no formula for the model type '{}'. Give it the weights, or the model's Hub name.",
         parsed.model_type);
  }
  Formula formula(parsed);
  parsed.family->formula(formula);
  Checkpoint checkpoint{Format::kFormula};
  checkpoint.tensors = formula.take();
  checkpoint.config = config;
  return interpret(std::move(checkpoint));
}

}  // namespace weigh
