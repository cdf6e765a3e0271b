// The checks of `weigh check`.
#pragma once

#include <optional>
#include <vector>

#include "read/decode/equality.h"
#include "read/source/source.h"
#include "run/compare/findings.h"

namespace weigh {

Finding check_structure(const Checkpoint& checkpoint);
Finding check_index(const Checkpoint& checkpoint);
// Against the config, or for a GGUF against its own keys. It reads a head that the config ties.
Finding check_config(const Model& model, Thoroughness thoroughness, const Monitor& monitor);
Finding check_against_original(const Model& model, const Model& original, const Monitor& monitor);

// "tokenizer", "chat_template" and "end_of_turn".
std::vector<Check> check_tokenizer(const Source& source);

// The tokens that a GGUF embedder puts around each text. Empty for any other model. `original` may be null.
std::optional<Finding> check_text_ends(const Source& source, const Source* original);

// These two read the weights.
// `reference` lists the hashes, unless it is null. Throws if it lacks one, unless it `may_lack_hashes`.
Finding check_hashes(const Source& source, FileSet* reference, bool may_lack_hashes, const Monitor& monitor);
Finding check_values(const Model& model, const Monitor& monitor);

}  // namespace weigh
