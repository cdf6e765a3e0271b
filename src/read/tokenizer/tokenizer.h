// A model's tokenizer, gathered from the files that transformers reads.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/file_set.h"
#include "read/model/config.h"
#include "read/model/model.h"

namespace weigh {

// Numbered as in GGUF.
enum class TokenKind : std::uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

// llama.cpp names its algorithms after the first models that used them.
inline constexpr std::string_view kByteLevelBpe = "gpt2";
inline constexpr std::string_view kSentencePiece = "llama";
inline constexpr std::string_view kWordPiece = "bert";
inline constexpr std::string_view kUnigram = "t5";

struct Tokenizer {
  std::string algorithm{kByteLevelBpe};
  std::string pre_tokenizer;        // llama.cpp's name
  std::vector<std::string> tokens;  // by id; empty where unused
  std::vector<TokenKind> kinds;
  std::vector<std::string> merges;
  std::vector<float> scores;  // SentencePiece merges the highest first; added tokens have none
  std::map<std::string, std::uint32_t> special_ids;  // by role: bos, eos, eot, eom, unk, pad, sep
  bool adds_bos = false;
  bool adds_eos = false;
  bool adds_space = false;                            // before the text
  bool strips_after_special = false;                  // some special token swallows the spaces after it
  std::map<std::string, std::string> chat_templates;  // the usual one is named "default"

  std::vector<std::uint32_t> listed_stops;  // in the config and generation_config.json

  // These are for encoders.
  std::string character_map;      // Unigram's table of characters to replace
  bool collapses_spaces = false;  // likewise Unigram's
  bool lowercases = true;         // these two are WordPiece's
  bool strips_accents = true;
  bool doubles_separator = false;  // between the two texts of a pair

  std::optional<std::uint32_t> id_of(std::string_view text) const;
};

// `folder` is empty or ends in '/'. `pre_tokenizer` may be empty. The result has no tokens when there is no
// tokenizer. Throws for one that llama.cpp cannot reproduce. A family may have to adjust it further.
Tokenizer read_tokenizer(FileSet& files, const std::string& folder, const Config& config,
                         const std::string& pre_tokenizer);

// Any kind of tokenizer, from a GGUF's metadata or the files beside the weights, to look at and not to
// convert: the pre-tokenizer is not named. It has no tokens when there is none.
Tokenizer read_any_tokenizer(FileSet& files, const std::string& folder, const Model& model);

// llama.cpp changes how it splits text for some words in a model's name. This adds or defuses them.
std::string name_for_llama_cpp(std::string name, const Tokenizer& tokenizer);

}  // namespace weigh
