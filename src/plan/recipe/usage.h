// What the caller of an embedder or reranker must do, because llama.cpp does not. A GGUF keeps it in keys
// that start with "sentence_transformers.".
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "read/formats/metadata.h"

namespace weigh {

struct Prompt {
  std::string name;  // empty for the one that applies unless another is asked for
  std::string before;
  std::string after;
};

struct Usage {
  std::vector<Prompt> prompts;
  std::string similarity;         // "dot", "euclidean" or "manhattan"; empty where only directions count
  std::uint64_t kept_values = 0;  // the first of each vector; zero for all
  std::uint64_t max_tokens = 0;   // where that is fewer than the layers could take
  std::string activation;         // of the scores, where it is not the one that llama.cpp applies
  std::vector<std::string> approximations;  // why the file's results differ from the original's

  // The default one, or else the one for documents, or else none.
  Prompt usual_prompt() const;
};

void write_usage(const Usage& usage, Metadata& metadata);
Usage read_usage(const Metadata& metadata);

// Sentences to print beside the command that serves the file.
std::vector<std::string> usage_notes(const Metadata& metadata);

}  // namespace weigh
