// Maps a model's weights onto GGUF's tensors by its family's rules.
#pragma once

#include "plan/recipe/layout.h"

namespace weigh {

// The tensors are in no order, and none has its fixed_type yet. Throws as gguf_layout does.
Layout layout_from_family(const Model& model, std::span<const std::string_view> passed_over);

// Throws unless the weights are the tensors that their config implies, no more and no fewer.
void require_formula_agrees(const Model& model, std::vector<std::string>& warnings);

}  // namespace weigh
