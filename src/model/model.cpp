#include "model/model.h"

#include "core/error.h"
#include "model/family.h"
#include "model/weights.h"

namespace weigh {

Model interpret(Checkpoint checkpoint) {
  Model model{std::move(checkpoint)};
  model.config = read_config(model.checkpoint.config);
  model.architecture = model.checkpoint.format == Format::kGguf
                           ? architecture_from_gguf(model.checkpoint.metadata)
                           : architecture_from_config(model.config);
  resolve_weights(model);
  assign_roles(model);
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
