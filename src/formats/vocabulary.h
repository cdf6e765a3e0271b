// Reads the vocabulary files that came before tokenizer.json. Each gives the tokens by id.
#pragma once

#include <string>
#include <vector>

#include "io/byte_source.h"

namespace weigh {

// SentencePiece's protobuf: tokenizer.model or spiece.model.
std::vector<std::string> read_sentencepiece_tokens(const SourcePtr& source);
// vocab.json, which maps tokens to ids.
std::vector<std::string> read_json_tokens(const SourcePtr& source);
// vocab.txt, with one token a line.
std::vector<std::string> read_line_tokens(const SourcePtr& source);

}  // namespace weigh
