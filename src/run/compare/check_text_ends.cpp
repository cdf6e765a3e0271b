#include <fmt/format.h>

#include "plan/recipe/pooling.h"
#include "read/source/text_frame.h"
#include "read/tokenizer/tokenizer.h"
#include "run/compare/checks.h"

namespace weigh {
namespace {

std::string spelled(const Tokenizer& tokenizer, const TokenIds& ids) {
  std::string text;
  for (const std::uint32_t id : ids) text += id < tokenizer.tokens.size() ? tokenizer.tokens[id] : "?";
  return text.empty() ? "nothing" : text;
}

}  // namespace

std::optional<Finding> check_text_ends(const Source& source, const Source* original) {
  if (!is_gguf(source.model) || use_of(source) != ModelUse::kEmbed) return std::nullopt;
  // For these two, llama.cpp has defaults of its own.
  const std::string algorithm = source.model.checkpoint.metadata.text_or("tokenizer.ggml.model", "");
  if (algorithm.empty() || algorithm == kWordPiece || algorithm == kUnigram) return std::nullopt;
  const Tokenizer tokenizer = read_any_tokenizer(*source.files, source.folder, source.model);
  const auto added = [&](bool adds, const char* role) {
    return adds && tokenizer.special_ids.contains(role) ? TokenIds{tokenizer.special_ids.at(role)}
                                                        : TokenIds();
  };
  const auto describe = [&](const std::vector<TokenIds>& ends) {
    return fmt::format("starts with {} and ends with {}", spelled(tokenizer, ends[0]),
                       spelled(tokenizer, ends[1]));
  };
  const std::vector ends{added(tokenizer.adds_bos, "bos"), added(tokenizer.adds_eos, "eos")};
  const std::string summary = "each text " + describe(ends);
  const TextFrame frame = original == nullptr || is_gguf(original->model)
                              ? TextFrame()
                              : read_text_frame(*original, read_sentence_model(*original));
  if (frame.is_stated && frame.single != ends)
    return Finding{Outcome::kFail, fmt::format("{}, but in the original it {}. Convert the model again",
                                               summary, describe(frame.single))};
  if (frame.is_stated) return Finding{Outcome::kPass, summary + ", as in the original"};
  // A converter that goes by eos_token writes this for models that were trained with the other.
  if (spelled(tokenizer, ends[1]) == "<|im_end|>" && tokenizer.id_of("<|endoftext|>"))
    return Finding{Outcome::kWarn, summary +
                                       ", where such embedders mostly end with <|endoftext|>. Check it with "
                                       "--data --against ORIGINAL"};
  return Finding{Outcome::kSkip, summary + "; --data --against ORIGINAL compares that"};
}

}  // namespace weigh
