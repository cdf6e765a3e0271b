// Reads tokenizer.json, the tokenizers library's single-file form.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/core/json_node.h"
#include "base/io/byte_source.h"

namespace weigh {

inline constexpr std::uint64_t kMaxTokens = 16'000'000;

struct TokenizerJson {
  std::vector<std::string> tokens;  // by id; empty where an id is unused
  std::vector<std::string> merges;  // the two halves, joined by a space
  // The rest of the file, which is small: the whole document without model.vocab and model.merges.
  JsonNode settings;
  std::vector<float> scores;  // of a Unigram tokenizer
};

TokenizerJson read_tokenizer_json(const ByteSource& source);

}  // namespace weigh
