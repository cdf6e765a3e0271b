// The files that sentence-transformers reads beside a model.
#pragma once

#include <string>
#include <vector>

#include "base/core/json_node.h"
#include "base/io/file_set.h"
#include "read/source/source.h"

namespace weigh {

// The entries of modules.json. Empty without that file. Throws for a path that leaves the folder.
std::vector<JsonNode> read_module_list(FileSet& files, const std::string& folder);

// sentence_bert_config.json, under any of its names. Missing if there is none.
JsonNode read_transformer_settings(FileSet& files, const std::string& folder);

// Those that may exist, with the modules' weights and code. Empty without a modules.json.
std::vector<std::string> sentence_file_paths(FileSet& files, const std::string& folder);

// Puts those of `folder` in place of the source's own. False if there are none.
bool take_sentence_files(Source& source, FileSet& files, const std::string& folder);

// Gives the source the modules of the folder above, if its weights are the first of them, and the settings
// that sentence-transformers passes on to the config and the tokenizer.
void settle_sentence_files(Source& source);

}  // namespace weigh
