// weigh edit: a GGUF with other keys and the same tensors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/core/monitor.h"
#include "plan/recipe/key_edits.h"
#include "read/source/request.h"
#include "write/convert/rewrite_header.h"

namespace weigh {

struct EditRequest {
  SourceRequest source;
  KeyEdits edits;
  std::string output;  // empty replaces the source
  bool overwrite = false;
  bool with_modelfile = false;
  std::optional<std::uint64_t> context_tokens;  // for the Modelfile
  Monitor monitor;
};

struct EditReport {
  std::string source;
  std::string path;                  // that a runtime opens
  std::vector<RewrittenFile> files;  // none if nothing had to be written
  std::vector<std::string> changed;  // keys, the new ones included
  std::vector<std::string> removed;
  std::string modelfile;
  bool embeds = false;  // the model in it gives vectors
  std::vector<std::string> warnings;
};

EditReport edit(const EditRequest& request);
std::string to_json(const EditReport& report);

}  // namespace weigh
