// The tokens that a tokenizer puts around a text, and around a pair of texts.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "read/source/sentence_model.h"
#include "read/source/source.h"

namespace weigh {

using TokenIds = std::vector<std::uint32_t>;

struct TextFrame {
  bool is_stated = false;  // else the tokenizer's class decides, and the two lists below say nothing
  // Before and after the text.
  std::vector<TokenIds> single{{}, {}};
  // Before, between and after the two.
  std::vector<TokenIds> pair{{}, {}, {}};
  bool marks_second_text = true;  // with another token type
  bool composes = false;          // text is brought to Unicode's form NFC
  // The added tokens that are sought in the text as it is given, and not after it is lower-cased.
  std::set<std::string> literal_tokens;
};

TextFrame read_text_frame(const Source& source, const SentenceModel& model);

}  // namespace weigh
