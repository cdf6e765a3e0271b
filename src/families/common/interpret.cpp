#include "families/common/interpret.h"

#include "core/error.h"
#include "families/common/family.h"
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

Config read_config(const JsonNode& root) {
  Config config{root, language_part(root)};
  const JsonNode type = config["model_type"].is_string() ? config["model_type"] : root["model_type"];
  if (type.is_string()) config.model_type = type.text();
  config.family = find_family(config.model_type);
  // A multimodal wrapper need not repeat its language model's type.
  if (config.family == nullptr) config.family = find_family(config.model_type + "_text");
  if (config.family != nullptr) {
    config.text = config.text.over(JsonNode::parse(config.family->defaults, "the family's defaults"));
  }
  config.traits = config.family != nullptr ? config.family->traits : traits_of(config.model_type);
  return config;
}

Architecture architecture_from_gguf(const Metadata& metadata) {
  return architecture_from_gguf(metadata, traits_of(metadata.text_or("general.architecture", "")));
}

}  // namespace weigh
