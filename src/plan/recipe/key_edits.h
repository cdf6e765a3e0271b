// The user's own changes to a GGUF's keys.
#pragma once

#include <string>
#include <vector>

#include "read/formats/metadata.h"

namespace weigh {

struct KeyEdits {
  std::vector<std::string> sets;  // each "KEY=VALUE"
  std::vector<std::string> unsets;
  std::string chat_template;  // a file of Jinja, or a tokenizer_config.json

  bool changes_keys() const { return !sets.empty() || !unsets.empty(); }
  bool is_given() const { return changes_keys() || !chat_template.empty(); }
};

// Throws unless it parses. Empty for no path.
std::string read_chat_template(const std::string& path);

// A key keeps its type. `chat_template` is what read_chat_template gave. Throws for a value that the key
// cannot hold, and for a change that would keep the file from loading.
void apply_edits(const KeyEdits& edits, const std::string& chat_template, Metadata& metadata,
                 std::vector<std::string>& warnings);

}  // namespace weigh
