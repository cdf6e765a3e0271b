// The head that drafts a second token. GGUF stores it as one more layer after the model's own.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/recipe/layout.h"
#include "read/formats/metadata.h"
#include "read/model/model.h"

namespace weigh {

// The weights that the head of `implied`, a formula's model, must have: its last attending layer's, and those
// that join its two inputs.
std::vector<Weight> implied_mtp_weights(const Model& implied);

// What a stored weight of the head is called among those.
std::string name_as_layer(std::string_view name, std::size_t layers);

void drop_mtp(const Model& model, Layout& layout);
// The same for a whole file's keys.
void drop_mtp_keys(const std::string& architecture, Metadata& keys);

}  // namespace weigh
