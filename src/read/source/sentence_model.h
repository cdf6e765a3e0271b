// What sentence-transformers does before and after a model's layers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/core/json_node.h"
#include "read/source/source.h"

namespace weigh {

// The first four are numbered as in GGUF.
enum class Pooling : std::uint8_t { kNone, kMean, kFirst, kLast, kRank };

struct DenseModule {
  std::string path;  // of its folder in the source's files, ending in '/'
  JsonNode settings;
  std::uint64_t inputs = 0;
  std::uint64_t outputs = 0;
  bool has_bias = false;
  bool has_tanh = false;
  bool has_residual = false;
};

struct SentenceModel {
  bool has_modules = false;  // else it is a bare model, and all below is at its default
  JsonNode settings;         // config_sentence_transformers.json
  JsonNode transformer;      // sentence_bert_config.json
  JsonNode pooling_settings;
  Pooling pooling = Pooling::kNone;
  std::vector<DenseModule> dense;
  bool normalizes = false;
  bool gives_scores = false;  // by a module, and not by the model's own classifier
  JsonNode answers;           // the tokens whose logits give the score, if that is how
  bool uses_chat_template = false;
  std::uint64_t max_tokens = 0;  // at which texts are cut; zero if none is stated

  std::string obstacle;               // why no GGUF can stand for it; empty if one can
  std::vector<std::string> unknowns;  // each names a setting that may change the result
};

// Reads small files only. Throws for one that is damaged or missing.
SentenceModel read_sentence_model(const Source& source);

}  // namespace weigh
