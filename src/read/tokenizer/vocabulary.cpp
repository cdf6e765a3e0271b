#include "read/tokenizer/vocabulary.h"

#include <algorithm>
#include <unordered_map>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/formats/side_files.h"
#include "read/formats/tokenizer_json.h"
#include "read/formats/vocabulary.h"
#include "read/tokenizer/encoder_tokenizers.h"

namespace weigh {
namespace {

Vocabulary from_tokens(TokenizerJson json) {
  Vocabulary vocabulary{
      {.tokens = std::move(json.tokens), .merges = std::move(json.merges), .scores = std::move(json.scores)},
      json.settings};
  for (const std::string& token : vocabulary.tokenizer.tokens) {
    vocabulary.tokenizer.kinds.push_back(token.empty() ? TokenKind::kUnused : TokenKind::kNormal);
  }
  return vocabulary;
}

// SentencePiece's own steps: a mark for each space, and perhaps one before the text.
void read_space_steps(const JsonNode& node, Vocabulary& vocabulary) {
  const std::string type = node["type"].text_or("Sequence");
  for (const JsonNode& inner : node.first_of({"normalizers", "pretokenizers"}).items())
    read_space_steps(inner, vocabulary);
  if (type == "Prepend") {
    vocabulary.tokenizer.adds_space = true;
  } else if (type == "Metaspace") {
    vocabulary.tokenizer.adds_space =
        node["prepend_scheme"].text_or("") != "never" && node["add_prefix_space"].flag_or(true);
  } else if (type != "Sequence" && node["pattern"]["String"].text_or("") != " ") {
    vocabulary.obstacle = fmt::format("{} rewrites text ({:.100})", node.where(), node.dump());
  }
}

// The earlier a token's first merge, the higher its score.
void score_by_merges(Tokenizer& tokenizer) {
  std::unordered_map<std::string, float> scores;
  for (const std::string& merge : tokenizer.merges)
    scores.emplace(replace_all(merge, " ", ""), -static_cast<float>(scores.size()));
  for (std::size_t id = 0; id < tokenizer.tokens.size(); ++id) {
    const std::string& token = tokenizer.tokens[id];
    const auto found = scores.find(token);
    tokenizer.scores.push_back(found == scores.end() ? -1e9F : found->second);
    if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>'))
      tokenizer.kinds[id] = TokenKind::kByte;
  }
}

Vocabulary from_json(const ByteSource& source) {
  Vocabulary vocabulary = from_tokens(read_tokenizer_json(source));
  const JsonNode model = vocabulary.settings["model"];
  // The oldest files name no type.
  const std::string type = model["type"].text_or(!vocabulary.tokenizer.scores.empty() ? "Unigram"
                                                 : model["max_input_chars_per_word"]  ? "WordPiece"
                                                                                      : "BPE");
  if (type == "WordPiece") {
    read_word_piece(vocabulary);
  } else if (type == "Unigram") {
    read_unigram(vocabulary);
  } else if (type != "BPE") {
    vocabulary.obstacle = fmt::format("{} is a {} tokenizer", source.name(), type);
  } else if (model["byte_fallback"].flag_or(false)) {
    vocabulary.tokenizer.algorithm = kSentencePiece;
    read_space_steps(vocabulary.settings["normalizer"], vocabulary);
    read_space_steps(vocabulary.settings["pre_tokenizer"], vocabulary);
    score_by_merges(vocabulary.tokenizer);
  }
  return vocabulary;
}

Vocabulary from_sentencepiece(const SourcePtr& source) {
  SentencePiece model = read_sentencepiece(source);
  Vocabulary vocabulary{{.algorithm = std::string(kSentencePiece),
                         .tokens = std::move(model.tokens),
                         .scores = std::move(model.scores),
                         .adds_bos = true,
                         .adds_space = model.adds_space}};
  for (const std::int32_t kind : model.kinds)
    vocabulary.tokenizer.kinds.push_back(static_cast<TokenKind>(kind));
  if (model.rewrites_text) vocabulary.obstacle = source->name() + " rewrites text before it splits it";
  if (!model.is_bpe) vocabulary.obstacle = source->name() + " is a Unigram tokenizer";
  return vocabulary;
}

// mistral-common keeps its chat format in code. This is that format without tools, from version 7 on.
constexpr std::string_view kTekkenTemplate =
    "{{ bos_token }}{% for turn in messages %}{% if turn.role == 'system' %}"
    "[SYSTEM_PROMPT]{{ turn.content }}[/SYSTEM_PROMPT]{% elif turn.role == 'user' %}"
    "[INST]{{ turn.content }}[/INST]{% else %}{{ turn.content }}{{ eos_token }}{% endif %}{% endfor %}";

Vocabulary from_tekken(const ByteSource& source) {
  Vocabulary vocabulary = from_tokens(read_tekken(source));
  Tokenizer& tokenizer = vocabulary.tokenizer;
  std::fill_n(tokenizer.kinds.begin(), vocabulary.settings["special_count"].count(), TokenKind::kControl);
  for (const auto& [role, text] :
       {std::pair("unk", "<unk>"), {"bos", "<s>"}, {"eos", "</s>"}, {"pad", "<pad>"}}) {
    if (const auto id = tokenizer.id_of(text)) tokenizer.special_ids[role] = *id;
  }
  tokenizer.adds_bos = true;
  if (parse_unsigned(replace_all(vocabulary.settings["version"].text(), "v", "")) >= 7U)
    tokenizer.chat_templates["default"] = kTekkenTemplate;
  return vocabulary;
}

Vocabulary from_lists(const SourcePtr& tokens, const SourcePtr& merges) {
  Vocabulary vocabulary =
      from_tokens({read_json_tokens(tokens), merges ? read_line_tokens(merges) : std::vector<std::string>()});
  std::erase_if(vocabulary.tokenizer.merges,
                [](const std::string& line) { return line.empty() || contains(line, "#version"); });
  if (!merges) vocabulary.obstacle = tokens->name() + " has no merges.txt beside it";
  return vocabulary;
}

}  // namespace

Vocabulary read_vocabulary(FileSet& files, const std::string& folder) {
  const auto open = [&](const char* name) { return open_whole(files, {folder + name}).front(); };
  if (const SourcePtr json = open("tokenizer.json")) return from_json(*json);
  for (const char* name : {"tokenizer.model", "tiktoken.model", "spiece.model"}) {
    const SourcePtr model = open(name);
    // tiktoken's text starts with one byte in base 64.
    if (model)
      return read_head(*model, 5).ends_with("== ") ? from_tokens(read_tiktoken(model))
                                                   : from_sentencepiece(model);
  }
  if (const SourcePtr tekken = open("tekken.json")) return from_tekken(*tekken);
  if (const SourcePtr tokens = open("vocab.json")) return from_lists(tokens, open("merges.txt"));
  const SourcePtr lines = open("vocab.txt");
  if (!lines) return {};
  Vocabulary vocabulary = from_tokens({read_line_tokens(lines)});
  read_word_piece(vocabulary);
  return vocabulary;
}

}  // namespace weigh
