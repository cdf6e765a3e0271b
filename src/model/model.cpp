#include "model/model.h"

#include "core/error.h"
#include "model/family.h"
#include "model/weights.h"

namespace weigh {

namespace {

StoredForm stored_form(const Checkpoint& checkpoint) {
  StoredForm form{.by_mlx = checkpoint.metadata.text_or("format", "") == "mlx"};
  for (const StoredTensor& tensor : checkpoint.tensors) {
    form.has_split_latent |= tensor.name.ends_with(".embed_q.weight");
    // mlx-lm itself tells its own form by this tensor.
    if (tensor.name.ends_with("linear_attn.conv1d.weight")) form.by_mlx = row_length(tensor.shape) == 1;
  }
  return form;
}

}  // namespace

Model interpret(Checkpoint checkpoint) {
  Model model{std::move(checkpoint)};
  model.config = read_config(model.checkpoint.config);
  model.config.form = stored_form(model.checkpoint);
  model.architecture = model.checkpoint.format == Format::kGguf
                           ? architecture_from_gguf(model.checkpoint.metadata)
                           : architecture_from_config(model.config);
  resolve_weights(model);
  assign_roles(model);
  return model;
}

Model model_from_formula(const JsonNode& config) { return implied_model(read_config(config)); }

Model implied_model(const Config& config) {
  if (config.family == nullptr) {
    fail("weigh has no formula for the model type '{}'. Give it the weights, or the model's Hub name.",
         config.model_type);
  }
  Formula formula(config);
  config.family->formula(formula);
  Checkpoint checkpoint{Format::kFormula};
  checkpoint.tensors = formula.take();
  checkpoint.config = config.root;
  return interpret(std::move(checkpoint));
}

}  // namespace weigh
