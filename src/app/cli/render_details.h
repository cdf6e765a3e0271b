// The tables that inspect's flags add. Each starts with a blank line.
#pragma once

#include <cstdint>

#include "read/families/common/formula_check.h"
#include "read/model/census.h"
#include "read/model/model.h"

namespace weigh {

void print_formula(const FormulaCheck& formula);
void print_layers(const Census& census);
void print_layer(const Model& model, std::int32_t index);
void print_metadata(const Model& model);
void print_tensors(const Checkpoint& checkpoint);

}  // namespace weigh
