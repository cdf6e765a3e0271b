// The form in which mlx-lm's model classes hold their tensors.
#pragma once

#include "plan/recipe/layout.h"
#include "read/model/config.h"
#include "read/model/model.h"

namespace weigh {

// `gguf` is the model's own, whose stacks of experts are MLX's too.
Layout mlx_layout(const Model& model, const Layout& gguf);

// Gives one of such a folder's weights transformers' name and form, or else sets the layout's obstacle.
void undo_mlx_form(const Config& config, OutputTensor& tensor, Layout& layout);

}  // namespace weigh
