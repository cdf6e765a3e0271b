#include "read/formats/vocabulary.h"

#include <algorithm>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/io/memory_source.h"
#include "read/formats/little_endian.h"
#include "read/formats/protobuf.h"
#include "read/formats/side_files.h"
#include "read/formats/tokenizer_json.h"

namespace weigh {

namespace {

// Fields: 1 text, 2 score, 3 kind.
void read_piece(ProtobufReader& reader, ByteRange rest, SentencePiece& model) {
  std::string& text = model.tokens.emplace_back();
  float& score = model.scores.emplace_back();
  std::int32_t& kind = model.kinds.emplace_back(1);
  while (rest.length > 0) {
    const ProtobufField field = reader.take_field(rest);
    if (field.number == 1) text = reader.text(field);
    if (field.number == 2 && field.payload.length == sizeof score)
      score = load_number<float>(reader.text(field));
    if (field.number == 3) kind = static_cast<std::int32_t>(std::clamp<std::uint64_t>(field.value, 1, 6));
  }
}

}  // namespace

// Fields: 1 a piece, 2 the trainer's settings (3 the algorithm), 3 the normaliser's (2 its table, 3 the
// space).
SentencePiece read_sentencepiece(const SourcePtr& source) {
  const SourcePtr whole = memory_source(source->name(), read_text(*source));
  ProtobufReader reader(*whole, "SentencePiece model", "Put the model's tokenizer.json beside it.");
  SentencePiece model;
  for (ByteRange rest{0, whole->size()}; rest.length > 0;) {
    ProtobufField part = reader.take_field(rest);
    if (part.is_delimited && part.number == 1) read_piece(reader, part.payload, model);
    while (part.is_delimited && (part.number == 2 || part.number == 3) && part.payload.length > 0) {
      const ProtobufField field = reader.take_field(part.payload);
      if (part.number == 2 && field.number == 3) model.is_bpe = field.value == 2;
      if (part.number == 3 && field.number == 2) model.rewrites_text = field.payload.length > 0;
      if (part.number == 3 && field.number == 3) model.adds_space = field.value != 0;
    }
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
