#include "read/source/text_frame.h"

#include <algorithm>

#include "base/core/error.h"
#include "base/core/text.h"
#include "read/formats/side_files.h"
#include "read/formats/tokenizer_json.h"
#include "read/tokenizer/tokenizer.h"
#include "read/tokenizer/vocabulary.h"

namespace weigh {
namespace {

std::uint32_t token_id(const JsonNode& number) {
  if (number.count() >= kMaxTokens) fail("{} is no token. Download the tokenizer again.", number.where());
  return static_cast<std::uint32_t>(number.count());
}

std::vector<TokenIds> gaps_of(const JsonNode& processor, const char* form, std::size_t texts) {
  std::vector<TokenIds> gaps(1);
  for (const JsonNode& part : processor[form].items()) {
    if (part["Sequence"]) gaps.emplace_back();
    if (!part["SpecialToken"]) continue;
    for (const JsonNode& id : processor["special_tokens"][part["SpecialToken"]["id"].text()]["ids"].items())
      gaps.back().push_back(token_id(id));
  }
  gaps.resize(texts + 1);
  return gaps;
}

void read_processor(const JsonNode& processor, TextFrame& frame) {
  for (const JsonNode& inner : processor["processors"].items()) read_processor(inner, frame);
  if (processor["single"]) {
    frame.single = gaps_of(processor, "single", 1);
    frame.pair = gaps_of(processor, "pair", 2);
    frame.marks_second_text = std::ranges::any_of(processor["pair"].items(), [](const JsonNode& part) {
      return part["Sequence"]["type_id"].count_or(0) > 0;
    });
  } else if (processor["cls"].items().size() == 2 && processor["sep"].items().size() == 2) {
    const TokenIds first{token_id(processor["cls"].items().back())};
    const TokenIds last{token_id(processor["sep"].items().back())};
    frame.marks_second_text = processor["type"].text_or("") != "RobertaProcessing";
    frame.single = {first, last};
    frame.pair = {first, TokenIds(frame.marks_second_text ? 1 : 2, last.front()), last};
  }
}

// Given either flag as an argument, transformers builds the frame anew.
void frame_by_flags(const Source& source, const JsonNode& flags, TextFrame& frame) {
  const Tokenizer tokenizer = read_any_tokenizer(*source.files, source.folder, source.model);
  const auto added = [&](const std::string& role) {
    const bool adds = flags["add_" + role + "_token"].flag_or(false) && tokenizer.special_ids.contains(role);
    return adds ? TokenIds{tokenizer.special_ids.at(role)} : TokenIds();
  };
  TokenIds between = added("eos");
  std::ranges::copy(added("bos"), std::back_inserter(between));
  frame.single = {added("bos"), added("eos")};
  frame.pair = {added("bos"), between, added("eos")};
}

}  // namespace

TextFrame read_text_frame(const Source& source, const SentenceModel& model) {
  const Vocabulary vocabulary = read_vocabulary(*source.files, source.folder);
  const JsonNode& settings = vocabulary.settings;
  const JsonNode options = read_json(open_whole(*source.files, {source.folder + "tokenizer_config.json"})[0]);
  TextFrame frame{.composes = contains(settings["normalizer"].dump(), R"("NFC")")};
  std::vector<JsonNode> added = settings["added_tokens"].items();
  for (const std::string& id : options["added_tokens_decoder"].keys())
    added.push_back(options["added_tokens_decoder"][id]);
  for (const JsonNode& token : added) {
    if (!token["normalized"].flag_or(true)) frame.literal_tokens.insert(token["content"].text());
  }

  const JsonNode flags = model.transformer.first_of({"tokenizer_args", "processor_kwargs"});
  const JsonNode processing = model.transformer["processing_kwargs"];
  const bool adds_none = model.uses_chat_template ||
                         !processing["text"]["add_special_tokens"].flag_or(true) ||
                         !processing["common"]["add_special_tokens"].flag_or(true);
  frame.is_stated = true;
  if (adds_none) return frame;
  if (flags["add_bos_token"] || flags["add_eos_token"]) {
    frame_by_flags(source, flags, frame);
    return frame;
  }
  // Beside a tokenizer.json, transformers passes over the same flags in tokenizer_config.json.
  frame.is_stated = settings["model"] && !options["auto_map"] &&
                    (settings["post_processor"] || vocabulary.tokenizer.algorithm != kWordPiece);
  read_processor(settings["post_processor"], frame);
  return frame;
}

}  // namespace weigh
