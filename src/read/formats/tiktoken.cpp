// The vocabularies that list tokens by rank: tiktoken's, and Mistral's tekken.json.
#include <array>
#include <optional>
#include <unordered_map>

#include "base/core/digest.h"
#include "base/core/error.h"
#include "base/core/text.h"
#include "read/formats/sniff.h"
#include "read/formats/strict_json.h"
#include "read/formats/vocabulary.h"

namespace weigh {
namespace {

constexpr std::size_t kLongestLine = 2048;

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

// `tokens` are bytes, by rank.
void add_ranked(const std::vector<std::string>& tokens, TokenizerJson& result) {
  std::unordered_map<std::string_view, std::size_t> ranks;
  for (const std::string& token : tokens) ranks.emplace(token, ranks.size());
  for (const std::string_view token : tokens) {
    result.tokens.push_back(spelled(token));
    // tiktoken joins any two neighbours that make a token, so each way to cut one is a merge of its rank.
    for (std::size_t cut = 1; cut < token.size(); ++cut) {
      if (!ranks.contains(token.substr(0, cut)) || !ranks.contains(token.substr(cut))) continue;
      result.merges.push_back(spelled(token.substr(0, cut)) + ' ' + spelled(token.substr(cut)));
    }
  }
}

// Files before version 13 may leave these to mistral-common.
constexpr std::string_view kOlderSpecialTokens =
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] "
    "[TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] "
    "[/SYSTEM_PROMPT] [TOOL_CONTENT]";

std::vector<std::string> special_tokens_of(simdjson::dom::element root, std::uint64_t count) {
  std::vector<std::string> tokens;
  if (root["special_tokens"].is_array()) {
    for (const simdjson::dom::element token : simdjson::dom::array(root["special_tokens"]))
      tokens.emplace_back(token["token_str"].get_string().value());
  } else {
    for (const std::string_view token : split(kOlderSpecialTokens, ' ')) tokens.emplace_back(token);
  }
  while (tokens.size() < count) tokens.push_back(fmt::format("<SPECIAL_{}>", tokens.size()));
  tokens.resize(count);
  return tokens;
}

TokenizerJson tekken_from(simdjson::dom::element root, const std::string& name) {
  constexpr std::uint64_t kMostSpecialTokens = 100'000;
  const simdjson::dom::element config = root["config"];
  const std::uint64_t specials = config["default_num_special_tokens"];
  const std::uint64_t all = config["default_vocab_size"];
  if (specials < 3 || specials > std::min(all, kMostSpecialTokens))
    fail("{} claims {} special tokens. Download the file again.", name, specials);
  TokenizerJson result{special_tokens_of(root, specials)};
  std::vector<std::string> tokens;
  for (const simdjson::dom::element entry : simdjson::dom::array(root["vocab"])) {
    if (tokens.size() == all - specials) break;
    const std::string_view text = entry["token_bytes"];
    const auto token = text.size() <= kLongestLine ? decode_base64(text) : std::nullopt;
    if (!token || entry["rank"].get_uint64().value() != tokens.size())
      fail("{} does not hold token {} in base 64 and its rank. Download the file again.", name,
           tokens.size());
    tokens.push_back(*token);
  }
  add_ranked(tokens, result);
  result.settings =
      JsonNode::parse(fmt::format(R"({{"version": {}, "special_count": {}, "model": {{"ignore_merges": true}},
          "pre_tokenizer": {{"type": "Split", "behavior": "Isolated", "pattern": {{"Regex": {}}}}}}})",
                                  simdjson::minify(config["version"].value()), specials,
                                  simdjson::minify(config["pattern"].value())),
                      name);
  return result;
}

}  // namespace

TokenizerJson read_tekken(const ByteSource& source) {
  const simdjson::padded_string text = read_padded(source, {0, source.size()});
  refuse_placeholder(source, text);
  try {
    simdjson::dom::parser parser;
    const simdjson::padded_string_view json = without_bom(text);
    return tekken_from(parser.parse(json.data(), json.size(), false), source.name());
  } catch (const simdjson::simdjson_error& error) {
    fail("{} is not a valid tokenizer file ({}). Download it again.", source.name(), error.what());
  }
}

TokenizerJson read_tiktoken(const SourcePtr& source) {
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
  TokenizerJson result;
  add_ranked(tokens, result);
  return result;
}

}  // namespace weigh
