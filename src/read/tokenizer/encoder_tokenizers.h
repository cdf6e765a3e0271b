// WordPiece and Unigram, and the tokens that an encoder puts around a text.
#pragma once

#include <string>
#include <string_view>

#include "read/tokenizer/vocabulary.h"

namespace weigh {

// Each reads the vocabulary's settings, and names an obstacle for those that llama.cpp cannot follow.
void read_word_piece(Vocabulary& vocabulary);
void read_unigram(Vocabulary& vocabulary);

// Once the added tokens are in. `options` is tokenizer_config.json.
void complete_encoder(Vocabulary& vocabulary, const JsonNode& options);

// WordPiece marks the continuations of words, and llama.cpp marks their starts.
std::string marking_starts(std::string_view token);
std::string marking_continuations(std::string_view token);

}  // namespace weigh
