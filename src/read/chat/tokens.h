// Cuts a Jinja template into text and the words inside its tags, trimming space as transformers does.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weigh::jinja {

// kPrint and kStatement open a tag, and kClose ends it.
enum class Word : std::uint8_t { kText, kPrint, kStatement, kClose, kName, kNumber, kString, kSign, kEnd };

struct Token {
  Word word = Word::kEnd;
  std::string text;  // of a string, without its quotes and escapes
  std::size_t line = 0;
};

// The last is kEnd. Throws for a tag or a string that does not end.
std::vector<Token> tokens_of(std::string_view source);

}  // namespace weigh::jinja
