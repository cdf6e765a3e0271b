// A model's tokenizer, gathered from the files that transformers reads.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "io/file_set.h"
#include "model/model.h"

namespace weigh {

// Numbered as in GGUF.
enum class TokenKind : std::uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

struct Tokenizer {
  std::string pre_tokenizer;        // llama.cpp's name
  std::vector<std::string> tokens;  // by id; empty where unused
  std::vector<TokenKind> kinds;
  std::vector<std::string> merges;
  std::map<std::string, std::uint32_t> special_ids;  // by role: bos, eos, unk, pad, sep
  bool adds_bos = false;
  bool adds_eos = false;
  std::map<std::string, std::string> chat_templates;  // the usual one is named "default"
};

// `folder` is empty or ends in '/'. Throws for a tokenizer that llama.cpp cannot reproduce.
Tokenizer read_tokenizer(FileSet& files, const std::string& folder, const Config& config);

// Any kind of tokenizer, from a GGUF's metadata or the files beside the weights, to look at and not to
// convert: the pre-tokenizer is not named. It has no tokens when there is none.
Tokenizer read_any_tokenizer(FileSet& files, const std::string& folder, const Model& model);

}  // namespace weigh
