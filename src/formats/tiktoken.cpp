#include <array>
#include <optional>
#include <unordered_map>

#include "core/digest.h"
#include "core/error.h"
#include "core/text.h"
#include "formats/vocabulary.h"

namespace weigh {
namespace {

// Printable bytes stand for themselves, and the others for U+0100 onwards.
std::array<std::string, 256> byte_alphabet() {
  std::array<std::string, 256> letters;
  for (unsigned byte = 0, stand_in = 256; byte < letters.size(); ++byte) {
    const bool is_printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    const unsigned code = is_printable ? byte : stand_in++;
    letters[byte] =
        code < 128 ? std::string{static_cast<char>(code)}
                   : std::string{static_cast<char>(0xc0 | code >> 6), static_cast<char>(0x80 | (code & 63))};
  }
  return letters;
}

std::string spelled(std::string_view bytes) {
  static const std::array<std::string, 256> kLetters = byte_alphabet();
  std::string text;
  for (const char byte : bytes) text += kLetters[static_cast<unsigned char>(byte)];
  return text;
}

}  // namespace

TokenizerJson read_tiktoken(const SourcePtr& source) {
  constexpr std::size_t kLongestLine = 2048;
  std::vector<std::string> tokens;
  for (const std::string& line : read_line_tokens(source)) {
    if (line.empty()) continue;
    const std::vector<std::string_view> fields = split(line, ' ');
    const auto token =
        fields.size() == 2 && line.size() <= kLongestLine ? decode_base64(fields[0]) : std::nullopt;
    if (!token || parse_unsigned(fields[1]) != tokens.size()) {
      fail("{} does not hold token {} in base 64 and its rank. Download the file again.", source->name(),
           tokens.size());
    }
    tokens.push_back(*token);
  }
  std::unordered_map<std::string_view, std::size_t> ranks;
  for (const std::string& token : tokens) ranks.emplace(token, ranks.size());
  TokenizerJson result;
  for (const std::string_view token : tokens) {
    result.tokens.push_back(spelled(token));
    // tiktoken joins any two neighbours that make a token, so each way to cut one is a merge of its rank.
    for (std::size_t cut = 1; cut < token.size(); ++cut) {
      if (!ranks.contains(token.substr(0, cut)) || !ranks.contains(token.substr(cut))) continue;
      result.merges.push_back(spelled(token.substr(0, cut)) + ' ' + spelled(token.substr(cut)));
    }
  }
  return result;
}

}  // namespace weigh
