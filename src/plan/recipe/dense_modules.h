// Puts an embedder's Dense modules where llama.cpp applies them.
#pragma once

#include <cstdint>
#include <string>

#include "plan/recipe/layout.h"
#include "read/source/sentence_model.h"

namespace weigh {

inline constexpr const char* kDenseDigestKey = "sentence_transformers.dense_sha256";

struct DenseOutput {
  std::uint64_t width = 0;
  bool is_head = false;     // they stand as a classifier's head, which pools by itself
  std::string digest;       // of their values, which no file of the checkpoint holds
  bool has_second = false;  // "dense_3" is written too
};

// For a model that has some. Throws if its architecture has no place for them.
DenseOutput add_dense_modules(const Source& source, const SentenceModel& model, Layout& layout);

// Throws, for what no GGUF can stand for.
[[noreturn]] void refuse_modules(const std::string& cause);

}  // namespace weigh
