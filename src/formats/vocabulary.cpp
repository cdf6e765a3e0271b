#include "formats/vocabulary.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "core/error.h"
#include "core/text.h"
#include "formats/side_files.h"
#include "formats/tokenizer_json.h"

namespace weigh {

namespace {

constexpr auto kDelimited = protozero::pbf_wire_type::length_delimited;
constexpr auto kVarint = protozero::pbf_wire_type::varint;

// Fields: 1 text, 2 score, 3 kind.
void read_piece(protozero::pbf_reader piece, SentencePiece& model) {
  std::string& text = model.tokens.emplace_back();
  float& score = model.scores.emplace_back();
  std::int32_t& kind = model.kinds.emplace_back(1);
  while (piece.next()) {
    switch (piece.tag_and_type()) {
      case protozero::tag_and_type(1, kDelimited):
        text = piece.get_string();
        break;
      case protozero::tag_and_type(2, protozero::pbf_wire_type::fixed32):
        score = piece.get_float();
        break;
      case protozero::tag_and_type(3, kVarint):
        kind = std::clamp(piece.get_enum(), 1, 6);
        break;
      default:
        piece.skip();
    }
  }
}

}  // namespace

// Fields: 1 a piece, 2 the trainer's settings (3 the algorithm), 3 the normaliser's (2 its table, 3 the
// space).
SentencePiece read_sentencepiece(const SourcePtr& source) {
  const std::string bytes = read_text(*source);
  SentencePiece model;
  try {
    for (protozero::pbf_reader root(bytes); root.next(1, kDelimited);) read_piece(root.get_message(), model);
    if (protozero::pbf_reader root(bytes); root.next(2, kDelimited)) {
      protozero::pbf_reader trainer = root.get_message();
      model.is_bpe = trainer.next(3, kVarint) && trainer.get_enum() == 2;
    }
    if (protozero::pbf_reader root(bytes); root.next(3, kDelimited)) {
      protozero::pbf_reader table = root.get_message();
      protozero::pbf_reader space = table;
      model.rewrites_text = table.next(2, kDelimited) && !table.get_view().empty();
      model.adds_space = !space.next(3, kVarint) || space.get_enum() != 0;
    }
  } catch (const protozero::exception& error) {
    fail("{} is not a SentencePiece model ({}). Put the model's tokenizer.json beside it.", source->name(),
         error.what());
  }
  return model;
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
