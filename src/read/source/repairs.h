// Mends what a trainer left in the tensors' names, and what a config claims against its weights.
#pragma once

#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "read/decode/equality.h"
#include "read/model/model.h"

namespace weigh {

// Drops what torch.compile, DDP, FSDP, Lightning and PEFT wrap a model's names in. Loaders would take such
// tensors for strangers, and fill the model with noise. Gives the first name that it changed, if any.
std::string drop_trainer_prefixes(Model& model);
// The same name, with nothing changed.
std::string first_misnamed_tensor(const Model& model);

// A "rope_scaling" that is added by hand hides "rope_parameters" from transformers, with the base that it
// holds.
void warn_of_lost_rope_base(const Config& config, std::vector<std::string>& warnings);

// Ties the head to the embedding exactly when transformers would: if it is not stored, or the config says so
// and the values agree.
void settle_tying(Model& model, Thoroughness thoroughness, const Monitor& monitor,
                  std::vector<std::string>& warnings);

}  // namespace weigh
