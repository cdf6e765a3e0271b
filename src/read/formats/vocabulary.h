// Reads the vocabulary files that came before tokenizer.json. Each gives the tokens by id.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/io/byte_source.h"
#include "read/formats/tokenizer_json.h"

namespace weigh {

// SentencePiece's protobuf: tokenizer.model or spiece.model.
struct SentencePiece {
  std::vector<std::string> tokens;
  std::vector<float> scores;
  std::vector<std::int32_t> kinds;  // numbered as in GGUF
  bool is_bpe = false;
  bool adds_space = true;
  bool rewrites_text = false;  // has a table of characters to replace
};
SentencePiece read_sentencepiece(const SourcePtr& source);

// vocab.json, which maps tokens to ids.
std::vector<std::string> read_json_tokens(const SourcePtr& source);
// vocab.txt, with one token a line, or merges.txt.
std::vector<std::string> read_line_tokens(const SourcePtr& source);

// tiktoken's lines of a token in base 64 and its rank. Gives the tokens in the byte-level alphabet, and the
// merges that their ranks imply.
TokenizerJson read_tiktoken(const SourcePtr& source);

// Mistral's tekken.json, as the tokenizer.json that would stand for it. Its settings also have "version",
// and "special_count" for the tokens that come first.
TokenizerJson read_tekken(const ByteSource& source);

}  // namespace weigh
