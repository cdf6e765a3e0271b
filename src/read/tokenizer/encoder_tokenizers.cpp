#include "read/tokenizer/encoder_tokenizers.h"

#include <fmt/format.h>

#include "base/core/digest.h"
#include "base/core/error.h"
#include "base/core/text.h"

namespace weigh {
namespace {

constexpr std::string_view kWordStart = "▁";
constexpr std::string_view kContinuation = "##";

void refuse_step(const JsonNode& step, Vocabulary& vocabulary) {
  vocabulary.obstacle = fmt::format("{} rewrites text ({:.100})", step.where(), step.dump());
}

void read_unigram_steps(const JsonNode& node, Vocabulary& vocabulary) {
  Tokenizer& tokenizer = vocabulary.tokenizer;
  const std::string type = node["type"].text_or("Sequence");
  for (const JsonNode& inner : node.first_of({"normalizers", "pretokenizers"}).items())
    read_unigram_steps(inner, vocabulary);
  if (type == "Precompiled") {
    const auto table = decode_base64(node["precompiled_charsmap"].text_or(""));
    if (!table) fail("{} is not in base 64. Download the file again.", node["precompiled_charsmap"].where());
    tokenizer.character_map = *table;
  } else if (type == "Metaspace") {
    tokenizer.adds_space =
        node["prepend_scheme"].text_or("") != "never" && node["add_prefix_space"].flag_or(true);
  } else if (type == "WhitespaceSplit" || type == "Strip" ||
             node["pattern"]["Regex"].text_or("") == " {2,}") {
    tokenizer.collapses_spaces = true;
  } else if (type != "Sequence") {
    refuse_step(node, vocabulary);
  }
}

void give_role(Tokenizer& tokenizer, const char* role, std::string_view text) {
  const std::optional<std::uint32_t> id = tokenizer.id_of(text);
  if (!id || text.empty()) return;
  tokenizer.special_ids[role] = *id;
  if (tokenizer.kinds[*id] == TokenKind::kNormal) tokenizer.kinds[*id] = TokenKind::kControl;
}

void surround(Tokenizer& tokenizer, std::string_view first, std::string_view last) {
  give_role(tokenizer, "bos", first);
  give_role(tokenizer, "eos", last);
  give_role(tokenizer, "sep", last);
  tokenizer.adds_bos = !first.empty();
  tokenizer.adds_eos = !last.empty();
}

void read_surrounding(const JsonNode& processor, Tokenizer& tokenizer) {
  for (const JsonNode& inner : processor["processors"].items()) read_surrounding(inner, tokenizer);
  const std::vector<JsonNode> single = processor["single"].items();
  if (!single.empty()) {
    surround(tokenizer, single.front()["SpecialToken"]["id"].text_or(""),
             single.back()["SpecialToken"]["id"].text_or(""));
    tokenizer.doubles_separator = processor["pair"].items().size() > 2 * single.size() - 1;
  } else if (!processor["cls"].items().empty() && !processor["sep"].items().empty()) {
    surround(tokenizer, processor["cls"].items().front().text(), processor["sep"].items().front().text());
    tokenizer.doubles_separator = processor["type"].text_or("") == "RobertaProcessing";
  }
}

}  // namespace

void read_word_piece(Vocabulary& vocabulary) {
  Tokenizer& tokenizer = vocabulary.tokenizer;
  const JsonNode& settings = vocabulary.settings;
  tokenizer.algorithm = kWordPiece;
  if (!settings) return;
  const JsonNode normalizer = settings["normalizer"];
  if (normalizer["type"].text_or("") != "BertNormalizer" || !normalizer["handle_chinese_chars"].flag_or(true))
    refuse_step(normalizer, vocabulary);
  if (settings["pre_tokenizer"]["type"].text_or("") != "BertPreTokenizer")
    refuse_step(settings["pre_tokenizer"], vocabulary);
  if (settings["model"]["continuing_subword_prefix"].text_or(kContinuation) != kContinuation)
    refuse_step(settings["model"], vocabulary);
  tokenizer.lowercases = normalizer["lowercase"].flag_or(true);
  tokenizer.strips_accents = normalizer["strip_accents"].flag_or(tokenizer.lowercases);
}

void read_unigram(Vocabulary& vocabulary) {
  Tokenizer& tokenizer = vocabulary.tokenizer;
  const JsonNode model = vocabulary.settings["model"];
  tokenizer.algorithm = kUnigram;
  read_unigram_steps(vocabulary.settings["normalizer"], vocabulary);
  read_unigram_steps(vocabulary.settings["pre_tokenizer"], vocabulary);
  const std::uint64_t unknown = model["unk_id"].count_or(UINT64_MAX);
  if (unknown >= tokenizer.tokens.size() || model["byte_fallback"].flag_or(false)) {
    vocabulary.obstacle = fmt::format("{} has no token for unknown characters", model.where());
    return;
  }
  tokenizer.kinds[unknown] = TokenKind::kUnknown;
}

void complete_encoder(Vocabulary& vocabulary, const JsonNode& options) {
  Tokenizer& tokenizer = vocabulary.tokenizer;
  const JsonNode model = vocabulary.settings["model"];
  if (tokenizer.algorithm == kWordPiece) {
    for (const char* text : {"[MASK]", "[PAD]"}) give_role(tokenizer, "pad", text);
    give_role(tokenizer, "unk", model["unk_token"].text_or("[UNK]"));
    surround(tokenizer, "[CLS]", "[SEP]");
    // transformers lets these outrank tokenizer.json.
    for (const char* step : {"tokenize_chinese_chars", "do_basic_tokenize"}) {
      if (!options[step].flag_or(true)) refuse_step(options[step], vocabulary);
    }
    if (options["word_tokenizer_type"].text_or("basic") != "basic")
      refuse_step(options["word_tokenizer_type"], vocabulary);
    const std::string reader = options["tokenizer_class"].text_or("BertTokenizer");
    if (!vocabulary.settings && !contains(reader, "BertTokenizer") && !contains(reader, "ElectraTokenizer"))
      refuse_step(options["tokenizer_class"], vocabulary);
    if (options["do_lower_case"]) {
      tokenizer.lowercases = options["do_lower_case"].flag();
      tokenizer.strips_accents = options["strip_accents"].flag_or(tokenizer.lowercases);
    }
  } else if (tokenizer.algorithm == kUnigram) {
    tokenizer.special_ids["unk"] = static_cast<std::uint32_t>(model["unk_id"].count());
  } else if (!vocabulary.settings && tokenizer.algorithm == kByteLevelBpe) {
    surround(tokenizer, "<s>", "</s>");
    tokenizer.doubles_separator = true;
  }
  read_surrounding(vocabulary.settings["post_processor"], tokenizer);
}

std::string marking_starts(std::string_view token) {
  return token.starts_with(kContinuation) && token != kContinuation
             ? std::string(token.substr(kContinuation.size()))
             : fmt::format("{}{}", kWordStart, token);
}

std::string marking_continuations(std::string_view token) {
  return token.starts_with(kWordStart) && token != kWordStart ? std::string(token.substr(kWordStart.size()))
                                                              : fmt::format("{}{}", kContinuation, token);
}

}  // namespace weigh
