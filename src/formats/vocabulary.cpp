#include "formats/vocabulary.h"

#include <protozero/pbf_reader.hpp>

#include "core/error.h"
#include "core/text.h"
#include "formats/side_files.h"
#include "formats/sniff.h"
#include "formats/tokenizer_json.h"

namespace weigh {

std::vector<std::string> read_sentencepiece_tokens(const SourcePtr& source) {
  // Field 1 of the model is a piece, and field 1 of a piece its text.
  constexpr auto kDelimited = protozero::pbf_wire_type::length_delimited;
  const std::string bytes = read_text(*source);
  refuse_placeholder(*source, bytes);
  std::vector<std::string> tokens;
  try {
    for (protozero::pbf_reader model(bytes); model.next(1, kDelimited);) {
      protozero::pbf_reader piece = model.get_message();
      tokens.push_back(piece.next(1, kDelimited) ? piece.get_string() : "");
    }
  } catch (const protozero::exception& error) {
    fail("{} is not a SentencePiece model ({}). Put the model's tokenizer.json beside it.", source->name(),
         error.what());
  }
  return tokens;
}

std::vector<std::string> read_json_tokens(const SourcePtr& source) {
  const JsonNode ids = read_json(source);
  std::vector<std::string> tokens;
  for (const std::string& token : ids.keys()) {
    const std::uint64_t id = ids[token].count();
    if (id >= kMaxTokens) fail("{} has the impossible id {}. Download the file again.", source->name(), id);
    if (id >= tokens.size()) tokens.resize(id + 1);
    tokens[id] = token;
  }
  return tokens;
}

std::vector<std::string> read_line_tokens(const SourcePtr& source) {
  const std::string text = replace_all(read_text(*source), "\r\n", "\n");
  std::vector<std::string_view> lines = split(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  return {lines.begin(), lines.end()};
}

}  // namespace weigh
