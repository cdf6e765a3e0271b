// Makes llama.cpp turn an embedder's or reranker's texts into the tokens that sentence-transformers gets.
#pragma once

#include <string>
#include <vector>

#include "plan/recipe/usage.h"
#include "read/formats/metadata.h"
#include "read/source/text_frame.h"

namespace weigh {

// Each changes `metadata`, which has the tokenizer, and lists what it cannot mend in `usage`.
void frame_texts(const TextFrame& frame, Metadata& metadata, Usage& usage);
// For a reranker that has no template yet.
void frame_pairs(const TextFrame& frame, Metadata& metadata, Usage& usage);
void follow_letter_case(const SentenceModel& model, const TextFrame& frame, Metadata& metadata, Usage& usage,
                        std::vector<std::string>& warnings);
// The prompts go to `usage`, unless a reranker's chat template takes them in.
void add_prompts(const SentenceModel& model, bool ranks, Metadata& metadata, Usage& usage);

void set_rerank_template(Metadata& metadata, std::string_view text);
std::vector<std::string_view> stored_tokens(const Metadata& metadata);

}  // namespace weigh
