// The part of a tokenizer that turns plain text into ids, from whichever file holds it.
#pragma once

#include <string>

#include "base/core/json_node.h"
#include "base/io/file_set.h"
#include "read/tokenizer/tokenizer.h"

namespace weigh {

struct Vocabulary {
  Tokenizer tokenizer;   // without added tokens, special ids or templates
  JsonNode settings;     // the rest of tokenizer.json, if that is the file
  std::string obstacle;  // why llama.cpp cannot reproduce it; empty if it can
};

Vocabulary read_vocabulary(FileSet& files, const std::string& folder);

}  // namespace weigh
